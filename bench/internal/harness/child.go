package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	grace    = 3 * time.Second // from asking a process to end until it is ended
	tailSize = 4096            // how much of a child's standard error its failure shows
)

// A Child is a process of a Trial. If it cannot start, or exits with an error
// before it is killed, the Trial fails and every call on its children returns.
type Child struct {
	trial  *Trial
	name   string
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	in     *json.Decoder
	killed atomic.Bool
	done   chan struct{}
}

// Start runs a program.
func (t *Trial) Start(command ...string) *Child { return t.StartOn(0, command...) }

// StartOn runs a program on netlab's host hK. Host 0 is where the harness is.
func (t *Trial) StartOn(host int, command ...string) *Child {
	return t.start(filepath.Base(command[0]), host, command)
}

func (t *Trial) start(name string, host int, command []string) *Child {
	c := &Child{trial: t, name: name, done: make(chan struct{})}
	if host != 0 {
		c.name = fmt.Sprintf("%s on h%d", name, host)
	}
	if err := c.start(host, command); err != nil {
		t.fail(fmt.Errorf("start %s: %w", c.name, err))
		close(c.done)
	}
	return c
}

func (c *Child) start(host int, command []string) error {
	t := c.trial
	if host != 0 {
		// Elsewhere, a namespace of that name would be somebody else's.
		if !inNetlab {
			return errors.New("the row has no Netlab flags")
		}
		command = append([]string{"ip", "netns", "exec", fmt.Sprint("h", host)}, command...)
	}
	cmd := exec.CommandContext(t.ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.Dir)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets mpirun end its ranks
	cmd.WaitDelay = grace
	dieWithParent(cmd)
	stderr := new(tail)
	cmd.Stderr = stderr
	if t.verbose {
		cmd.Stderr = io.MultiWriter(stderr, os.Stderr)
	}

	// StdoutPipe would lose what is unread when the process exits.
	stdout, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	context.AfterFunc(t.ctx, func() { stdout.Close() })
	cmd.Stdout = w
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cmd, c.stdin, c.stdout, c.in = cmd, stdin, stdout, json.NewDecoder(stdout)
	t.children.Go(func() {
		defer close(c.done)
		if err := cmd.Wait(); err != nil && !c.killed.Load() {
			t.fail(fmt.Errorf("%s: %w%s", c.name, err, stderr))
		}
	})
	return nil
}

// Send writes v to the child as JSON, for its [Parent.Recv].
func (c *Child) Send(v any) error {
	return c.do("send to", func() error { return json.NewEncoder(c.stdin).Encode(v) })
}

// Recv reads the child's next JSON value, from its [Parent.Send].
func (c *Child) Recv(v any) error {
	return c.do("receive from", func() error { return c.in.Decode(v) })
}

// Output waits for the child to exit, and returns its standard output. A program
// that prints more than a pipe holds blocks until Output is called.
func (c *Child) Output() (out []byte, err error) {
	err = c.do("read from", func() (err error) {
		out, err = io.ReadAll(io.MultiReader(c.in.Buffered(), c.stdout))
		return err
	})
	if err != nil {
		return nil, err
	}
	<-c.done
	return out, context.Cause(c.trial.ctx)
}

// Await reads a program's standard output up to the end of a line that holds text,
// and returns the rest of that line.
func (c *Child) Await(text string) (rest string, err error) {
	err = c.do(fmt.Sprintf("await %q from", text), func() error {
		// Byte by byte, so that later lines stay in the pipe.
		for line, b := []byte(nil), []byte{0}; ; {
			if _, err := c.stdout.Read(b); err != nil {
				return err
			}
			if b[0] != '\n' {
				line = append(line, b[0])
				continue
			}
			var found bool
			if _, rest, found = strings.Cut(string(line), text); found {
				return nil
			}
			line = line[:0]
		}
	})
	return rest, err
}

// Wait waits for the child to exit, and discards its standard output.
func (c *Child) Wait() error {
	_, err := c.Output()
	return err
}

// Signal sends the child a signal, such as SIGSTOP or SIGKILL. From then on its
// exit status does not fail the Trial.
func (c *Child) Signal(s os.Signal) error {
	c.killed.Store(true)
	return c.do("signal", func() error { return c.cmd.Process.Signal(s) })
}

// Kill ends the child, unless it has ended, and waits for that.
func (c *Child) Kill() {
	c.killed.Store(true)
	if c.cmd != nil {
		_ = c.cmd.Process.Kill()
	}
	<-c.done
}

// do calls f unless the Trial has failed, which covers a child that never started.
func (c *Child) do(what string, f func() error) error {
	ctx := c.trial.ctx
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := f()
	if err == nil {
		return nil
	}
	// A broken pipe mostly means that the child is exiting, and that says more.
	select {
	case <-c.done:
	case <-ctx.Done():
	case <-time.After(grace):
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s %s: %w", what, c.name, err)
}

// Stop ends the context of each child's role, and waits for clean exits.
func Stop(children ...*Child) error {
	for _, c := range children {
		if c.stdin != nil {
			c.stdin.Close()
		}
	}
	for _, c := range children {
		if err := c.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// Gather receives one value from each child.
func Gather[T any](children ...*Child) ([]T, error) {
	values := make([]T, len(children))
	for i, c := range children {
		if err := c.Recv(&values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// tail keeps the end of what is written to it.
type tail struct{ b []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.b = append(t.b, p...)
	t.b = t.b[max(0, len(t.b)-tailSize):]
	return len(p), nil
}

func (t *tail) String() string {
	return strings.TrimRight("\n"+string(t.b), "\n")
}
