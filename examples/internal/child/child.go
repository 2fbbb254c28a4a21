// Package child starts copies of the running program that end with it, even if it is killed.
package child

import (
	"context"
	"flag"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Set is the children that one parent has started.
type Set struct {
	ctx     context.Context
	kill    context.CancelFunc
	running sync.WaitGroup
}

// NewSet returns an empty set.
func NewSet() *Set {
	ctx, kill := context.WithCancel(context.Background())
	return &Set{ctx: ctx, kill: kill}
}

// Go runs a child that is a goroutine. Its context ends with Stop.
func (s *Set) Go(run func(context.Context)) { s.running.Go(func() { run(s.ctx) }) }

// Start runs this program again. It calls started with the process id, and ended
// if the child could not start, or ends before Stop; err is nil for a clean exit.
func (s *Set) Start(args []string, secret string, started func(pid int), ended func(err error)) {
	s.Go(func(ctx context.Context) {
		if err := run(ctx, args, secret, started); ctx.Err() == nil {
			ended(err)
		}
	})
}

func run(ctx context.Context, args []string, secret string, started func(pid int)) error {
	// Linux signals a child when the thread that started it ends, so keep that thread.
	runtime.LockOSThread()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = environment(secret), os.Stdout, os.Stderr, attributes()
	if _, err := cmd.StdinPipe(); err != nil { // never written: see DependOnParent
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	started(cmd.Process.Pid)
	return cmd.Wait()
}

// Wait returns once all children have ended.
func (s *Set) Wait() { s.running.Wait() }

// Stop kills the children that are left, frozen ones too, and waits for them.
func (s *Set) Stop() {
	s.kill()
	s.running.Wait()
}

// ownSettings are the node settings that a child must not take from its parent.
var ownSettings = []string{"co-listen", "co-join", "co-name", "co-secret", "co-secret-file"}

// NodeArgs returns the flags with which a child joins address, and has its parent's
// node settings. Of the parent's other flags it passes on those that are named.
func NodeArgs(parent *flag.FlagSet, address string, also ...string) []string {
	args := []string{"-co-join", address}
	if path := SecretFile(parent); path != "" { // so that the child follows its changes too
		args = append(args, "-co-secret-file", path)
	}
	parent.Visit(func(f *flag.Flag) {
		if slices.Contains(also, f.Name) || strings.HasPrefix(f.Name, "co-") && !slices.Contains(ownSettings, f.Name) {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// SecretFile is the whole path of the file that the secret came from, if another process can read that again.
func SecretFile(flags *flag.FlagSet) string {
	path, err := filepath.Abs(strings.TrimSpace(flags.Lookup("co-secret-file").Value.String()))
	if info, failure := os.Stat(path); err != nil || failure != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/fd/") || path == "/dev/stdin" {
		return ""
	}
	return path
}

// environment carries the secret, since anyone on the host can read a command line.
func environment(secret string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(ownSettings, strings.ReplaceAll(strings.ToLower(name), "_", "-"))
	})
	if secret != "" {
		env = append(env, "CO_SECRET="+secret)
	}
	return env
}

// DependOnParent ends this process when standard input closes, which the system
// sees to however the parent ends. Ctrl-C is left to the parent, which may need
// its children to finish a frame.
func DependOnParent() {
	signal.Ignore(os.Interrupt)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
}
