package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/recorded"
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

// The node's flags are among these, so the record holds Config.RegisterFlags to its names too.
func TestCommandsAndFlagsKeepTheirRecord(t *testing.T) {
	var lines []string
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		lines = append(lines, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
			}
		})
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				describe(sub)
			}
		}
	}
	describe(new(cli.App).Root(commands))
	recorded.Check(t, "../../api/collage.txt", lines)
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"nods":                   "Did you mean this",
		"nodes":                  "--join",
		"nodes --timeout=-1s":    "negative",
		"nodes --join=tpc://x:1": "tpc",
		"get":                    "get --help",
		"get a@b":                "not a version",
		"watch @1":               "neither a name nor an id",
		"barrier x --listen=:1":  "--height",
		"barrier x --height=2":   "--listen on one host",
	} {
		exitsWith(t, proctest.Start(t, strings.Fields(line)...), cli.BadUsage, want)
	}
	exitsWith(t, proctest.Start(t, "serve", "x", savedJSON(t, "", "{,}")), cli.Failed, "line 1, column 2")
	exitsWith(t, proctest.Start(t, "nodes", "--timeout=50ms", "--join=pipe://nobody"), cli.TimedOut, "nobody")
	exitsWith(t, proctest.Start(t, "version"), cli.OK, `^collage \S+ go`)
}

func TestKeygen(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	exitsWith(t, proctest.Start(t, "keygen", path), cli.OK, "^$")
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Fatalf("%v, %v", info, err)
	}
	address := proctest.Start(t, "serve", "x", savedJSON(t, "", "7"), "--secret-file", path).Expect(`at (\S+)\n`)[0]
	exitsWith(t, proctest.Start(t, "keygen", path), cli.Failed, "exists")
	exitsWith(t, proctest.Start(t, "get", "x", "--join", address, "--secret-file", path), cli.OK, "^7\n$")

	other := "CO_SECRET=" + proctest.Start(t, "keygen").Expect("^([0-9a-f]{64})\n")[0]
	proctest.StartEnv(t, []string{other}, "get", "x", "--join", address, "--timeout=700ms").Refuses("secret")
}
