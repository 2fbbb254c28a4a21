package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// roleFlag, followed by a role's name, makes the binary a child.
const roleFlag = "-role"

var roles = map[string]func(context.Context, *Parent) error{}

// A Role is a kind of child process: this binary, run again with arguments of type A.
type Role[A any] struct{ name string }

// NewRole declares a role, as a package-level variable. The arguments travel as
// JSON on a pipe. The context ends at [Stop], or when the parent is gone; to return
// its error then is a clean exit.
func NewRole[A any](name string, run func(ctx context.Context, parent *Parent, args A) error) Role[A] {
	if roles[name] != nil {
		panic(fmt.Sprintf("role %q: the name is taken", name))
	}
	roles[name] = func(ctx context.Context, parent *Parent) error {
		var args A
		if err := parent.Recv(&args); err != nil {
			return err
		}
		return run(ctx, parent, args)
	}
	return Role[A]{name}
}

// Start runs the role in a new process.
func (r Role[A]) Start(t *Trial, args A) *Child { return r.start(t, 0, nil, args) }

// StartOn runs the role on netlab's host hK, whose address is [HostIP].
func (r Role[A]) StartOn(t *Trial, host int, args A) *Child { return r.start(t, host, nil, args) }

// StartUnder runs the role as the last arguments of a wrapper, such as taskset.
func (r Role[A]) StartUnder(t *Trial, wrapper []string, args A) *Child {
	return r.start(t, 0, wrapper, args)
}

func (r Role[A]) start(t *Trial, host int, wrapper []string, args A) *Child {
	self, err := os.Executable()
	if err != nil {
		t.fail(err)
	}
	command := append(wrapper[:len(wrapper):len(wrapper)], self, roleFlag, r.name)
	c := t.start(r.name, host, command)
	if err := c.Send(args); err != nil {
		t.fail(err)
	}
	return c
}

// Parent is a role's line to the harness. It owns standard input and output.
type Parent struct{ inbox chan json.RawMessage }

// Send writes v for the parent's [Child.Recv].
func (p *Parent) Send(v any) error { return json.NewEncoder(os.Stdout).Encode(v) }

// Recv reads the next value from the parent's [Child.Send].
func (p *Parent) Recv(v any) error {
	raw, ok := <-p.inbox
	if !ok {
		return context.Canceled
	}
	return json.Unmarshal(raw, v)
}

// Finish sends a role's last value and waits for [Stop]. So no process shuts down
// while another is still measuring.
func (p *Parent) Finish(v any) error {
	if err := p.Send(v); err != nil {
		return err
	}
	if _, more := <-p.inbox; more {
		return errors.New("the parent sent more than the role received")
	}
	return nil
}

// playRole does not return if this process was started as a child.
func playRole() {
	if len(os.Args) != 3 || os.Args[1] != roleFlag {
		return
	}
	run := roles[os.Args[2]]
	if run == nil {
		exit(fmt.Errorf("no role is named %q", os.Args[2]))
	}
	ctx, cancel := context.WithCancel(context.Background())
	parent := &Parent{inbox: make(chan json.RawMessage, 64)}
	go func() {
		for in := json.NewDecoder(os.Stdin); ; {
			var raw json.RawMessage
			if in.Decode(&raw) != nil {
				break
			}
			parent.inbox <- raw
		}
		cancel()
		close(parent.inbox)
		time.Sleep(grace)
		exit(fmt.Errorf("still running %v after it was stopped", grace))
	}()
	err := run(ctx, parent)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
