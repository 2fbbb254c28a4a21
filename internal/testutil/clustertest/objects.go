package clustertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// large is enough for a message to travel as bulk, apart from the small ones.
const large = 1<<20 + 17

type state struct {
	Step int
	Data []byte
}

func noise(size, seed int) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(p) // never fails
	return p
}

// history lists the states of an object, from its first version on. Every fourth step
// changes all the data, and the others only the number.
func history(steps int) []state {
	states := make([]state, steps)
	for i := range states {
		if i%4 == 0 {
			states[i] = state{i, noise(large, i)}
		} else {
			states[i] = state{i, states[i-1].Data}
		}
	}
	return states
}

// A follower is a replica with its value.
type follower struct {
	*object.Replica
	value state
}

func (c *cluster) follow(n *co.Node, ref object.Ref) *follower {
	c.Helper()
	f := new(follower)
	var err error
	f.Replica, err = object.Map(c.ctx, n, ref, &f.value)
	c.must(err)
	return f
}

// sees syncs through the states after the first, and checks each.
func (f *follower) sees(ctx context.Context, states []state) error {
	for _, want := range states[1:] {
		v, err := f.Sync(ctx, object.Next)
		if err != nil {
			return fmt.Errorf("step %d: %w", want.Step, err)
		}
		if same := bytes.Equal(f.value.Data, want.Data); v != object.First+object.Version(want.Step) || f.value.Step != want.Step || !same {
			return fmt.Errorf("at step %d: got version %d with step %d; the data is right: %t", want.Step, v, f.value.Step, same)
		}
	}
	return nil
}

// publish registers the first of the states. The function that it returns commits the others.
func (c *cluster) publish(n *co.Node, states []state) (*object.Master, func() error) {
	c.Helper()
	value := states[0]
	master, err := object.Register(n, &value, object.Name("state"))
	c.must(err)
	return master, func() error {
		for _, value = range states[1:] {
			if _, err := master.Commit(c.ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

var (
	echo = co.NewCommand[[]byte, []byte]("echo")
	note = co.NewCommand[state, struct{}]("note")
)

func commands(c *cluster) {
	a := c.start()
	nodes := []*co.Node{a, c.start(a)}
	for _, n := range nodes {
		echo.Handle(n, func(_ context.Context, _ *co.Peer, p []byte) ([]byte, error) {
			if len(p) == 0 {
				return nil, errors.New("nothing to echo")
			}
			return p, nil
		})
	}
	c.together(4, func(i int) error { // two callers in each direction
		peer, err := nodes[i%2].ConnectID(c.ctx, nodes[1-i%2].ID())
		if err != nil {
			return err
		}
		for _, size := range []int{1, 1500, large / 4, 70} {
			sent := noise(size, i)
			if got, err := echo.Call(c.ctx, peer, sent); err != nil {
				return err
			} else if !bytes.Equal(got, sent) {
				return fmt.Errorf("the echo of %d bytes differs", size)
			}
		}
		_, err = echo.Call(c.ctx, peer, nil)
		if remote, ok := errors.AsType[*co.RemoteError](err); !ok || !strings.Contains(remote.Message, "nothing to echo") {
			return errors.Join(errors.New("the handler's error did not come back"), err)
		}
		return nil
	})
}

func largeAndSmall(c *cluster) {
	app, states := c.start(), history(11)
	master, commit := c.publish(app, states)
	followers := []*follower{c.follow(c.start(app), master.Ref()), c.follow(c.start(app), master.Ref())}
	c.together(len(followers)+1, func(i int) error {
		if i == len(followers) {
			return commit()
		}
		return followers[i].sees(c.ctx, states)
	})
}

func peersPeer(c *cluster) {
	hub, states := c.start(), history(3)
	owner, reader := c.start(hub), c.start(hub)
	_, commit := c.publish(owner, states)
	if n := len(reader.Peers()); n != 1 {
		c.Fatalf("the reader has %d peers before it maps, want only the hub", n)
	}
	f := c.follow(reader, object.Named("state"))
	c.must(hub.Close()) // the two must have a link of their own by now
	c.must(commit())
	c.must(f.sees(c.ctx, states))
}

func closeDelivers(c *cluster) {
	receiver, states := c.start(), history(6)
	sender := c.start(receiver)
	const notes = 40
	got := make(chan state, notes)
	note.Handle(receiver, func(_ context.Context, _ *co.Peer, s state) (struct{}, error) {
		got <- s
		return struct{}{}, nil
	})
	master, commit := c.publish(sender, states)
	f := c.follow(receiver, master.Ref())
	events := receiver.Events(c.ctx)
	peer, err := sender.ConnectID(c.ctx, receiver.ID())
	c.must(err)

	c.must(commit())
	data := func(i int) []byte { return states[0].Data[:i*i*i*4] } // from nothing to bulk
	for i := range notes {
		c.must(note.Send(c.ctx, state{i, data(i)}, peer))
	}
	c.must(sender.Close())

	c.must(f.sees(c.ctx, states))
	for i := range notes {
		select {
		case s := <-got:
			if s.Step != i || !bytes.Equal(s.Data, data(i)) {
				c.Fatalf("note %d came as note %d, with %d bytes", i, s.Step, len(s.Data))
			}
		case <-c.ctx.Done():
			c.Fatalf("only %d of %d notes came", i, notes)
		}
	}
	for e := range events {
		switch e.Kind {
		case co.Left:
			return
		case co.Lost:
			c.Fatalf("the sender was lost: %v", e.Err)
		}
	}
	c.Fatal("the sender's goodbye did not come")
}
