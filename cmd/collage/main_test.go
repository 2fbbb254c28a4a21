package main

import (
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

func TestEveryHelpHasAnExample(t *testing.T) {
	if len(commands) == 0 {
		t.Fatal("there are no commands")
	}
	for _, command := range commands {
		cmd := command(&cli.App{})
		if cmd.Hidden {
			continue
		}
		p := proctest.Start(t, cmd.Name(), "--help")
		p.Succeeds()
		_, example, _ := strings.Cut(p.Stdout(), "\nExamples:\n")
		example, _, _ = strings.Cut(example, "\nFlags:\n")
		if !strings.Contains(example, "collage ") || !strings.Contains(example, " "+cmd.Name()) {
			t.Errorf("the help of %s has no example of it:\n%s", cmd.Name(), p.Text())
		}
	}
}
