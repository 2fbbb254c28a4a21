//go:build unix

package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/waittest"
)

func scripted(name string, restart Restart, script string) Process {
	return Process{Name: name, Command: []string{"sh", "-c", script}, Restart: restart}
}

func contents(dir, name string) string {
	b, _ := os.ReadFile(filepath.Join(dir, name))
	return string(b)
}

func TestProcessesAreRestartedAsTheyAsk(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	job := Job{Dir: t.TempDir(), Stderr: &log, Env: []string{"MARK=job"}, Processes: []Process{
		scripted("flaky", OnFailure, `echo "$CO_NAME $MARK" >>flaky; [ $(wc -l <flaky) -eq 3 ] || kill -9 $$`),
		scripted("once", Never, `echo $MARK >>once; echo broken >&2; exit 7`),
	}}
	job.Processes[1].Env = []string{"MARK=own"}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // one that always fails is restarted for ever
	defer cancel()
	exit, ok := errors.AsType[*ExitError](Run(ctx, job))
	if !ok || exit.Error() != "once on localhost ended with exit code 7: broken" {
		t.Errorf("got %v", exit)
	}
	if got := contents(job.Dir, "flaky") + contents(job.Dir, "once"); got != strings.Repeat("flaky job\n", 3)+"own\n" {
		t.Errorf("they ran as %q", got)
	}
	for _, want := range []string{"flaky on localhost ended with exit code 137 (signal 9, killed); starting it again in 250ms", "again in 500ms", "[once] broken", "flaky has ended\n"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no %q in:\n%s", want, &log)
		}
	}
}

func TestProcessesGetEachNewSecret(t *testing.T) {
	t.Parallel()
	first, second := strings.Repeat("it's-$1 ", 5)+".", "-"+strings.Repeat("100%s \\n\n`é", 5)
	nodes, ended := make(chan *co.Node, 1), make(chan error)
	job := Job{Dir: t.TempDir(), Node: co.Config{Secret: first}, Listening: func(n *co.Node) error { nodes <- n; return nil }, Processes: []Process{
		scripted("steady", Never, `printf %s "$CO_SECRET$CO_SECRET_FILE" >path; exec sleep 600`),
		scripted("again", Always, `cp "$CO_SECRET_FILE" new; mv new copy`),
	}}
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- Run(ctx, job) }()
	have := func(secret string) {
		waittest.Eventually(t, "both have the secret", func() bool {
			return contents("", contents(job.Dir, "path")) == secret && contents(job.Dir, "copy") == secret
		})
	}
	have(first)
	if err := (<-nodes).SetSecret(ctx, second); err != nil {
		t.Fatal(err)
	}
	have(second)
	path := contents(job.Dir, "path")
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	if stop(); !errors.Is(<-ended, context.Canceled) {
		t.Error("it ended otherwise")
	}
	waittest.Eventually(t, "the secret's file is gone", func() bool { _, err := os.Stat(filepath.Dir(path)); return err != nil })
}

func TestBadListsOfProcesses(t *testing.T) {
	one := scripted("a", Never, "")
	for want, job := range map[string]Job{
		"two processes are named": {Processes: []Process{one, one}},
		"takes the place":         {Processes: []Process{one}, Command: one.Command},
		"is not a name":           {Processes: []Process{scripted("a\n", Never, "")}},
		"-oProxyCommand":          {Processes: []Process{{Name: "a", Host: "-oProxyCommand=x", Command: one.Command}}},
	} {
		if err := Run(t.Context(), job); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
