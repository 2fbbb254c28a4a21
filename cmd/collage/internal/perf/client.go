package perf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/fault"
)

// Tests names what can be measured.
var Tests = []string{"connection", "command", "commit", "barrier"}

// Options say what to measure, and for how long.
type Options struct {
	Tests    []string
	Size     int           // of a message, for throughput
	PingSize int           // and for latency
	Duration time.Duration // of each measurement
	Patience time.Duration // without progress; 0 is for ever
	Security connection.Config
	// Progress is called as each measurement starts, and each second of it.
	Progress func(what string, elapsed time.Duration, count int64)
}

// A Server is a node that answers measurements, and the address that the user gave for it.
type Server struct {
	peer    *co.Peer
	address connection.Description
}

// Connect waits for the servers at addresses, until ctx ends.
func Connect(ctx context.Context, n *co.Node, addresses []string) ([]Server, error) {
	var servers []Server
	for _, address := range addresses {
		d, err := connection.Parse(address)
		if err != nil {
			return nil, err
		}
		p, err := n.Connect(ctx, address)
		for err != nil && !fault.Permanent(err) {
			select {
			case <-ctx.Done():
				return nil, fmt.Errorf("%w (gave up: %w)", err, ctx.Err())
			case <-time.After(100 * time.Millisecond):
			}
			if again, cause := n.Connect(ctx, address); cause == nil || ctx.Err() == nil {
				p, err = again, cause
			}
		}
		if err != nil {
			return nil, err
		}
		switch protocol := p.Labels()[Label]; {
		case protocol == "":
			return nil, fmt.Errorf("node %q at %v is not a perf server: start one with `collage perf --listen ADDRESS`", p.Name(), d)
		case protocol != Protocol:
			return nil, fmt.Errorf("the perf server %q at %v is of another version of collage", p.Name(), d)
		case slices.ContainsFunc(servers, func(s Server) bool { return s.peer == p }):
			return nil, fmt.Errorf("the perf server %q is given twice, the second time as %v", p.Name(), d)
		}
		servers = append(servers, Server{p, d})
	}
	return servers, nil
}

func (s Server) link() string {
	if s.peer.SharesMemory() {
		return "shm"
	}
	d, _ := connection.Parse(s.peer.Addr())
	return d.Transport
}

type client struct {
	Options
	node    *co.Node
	abort   context.CancelCauseFunc
	acks    map[*co.Peer]chan uint64
	steps   atomic.Int64 // of the present measurement
	results []Result
}

// Run measures against servers. With an error it also returns what it had finished.
func Run(ctx context.Context, n *co.Node, servers []Server, o Options) ([]Result, error) {
	ctx, abort := context.WithCancelCause(ctx)
	c := &client{Options: o, node: n, abort: abort, acks: map[*co.Peer]chan uint64{}}
	for _, s := range servers {
		c.acks[s.peer] = make(chan uint64, 2*batches)
	}
	ackCommand.Handle(n, c.onAck)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer abort(nil)
	events := n.Events(ctx)
	watching.Go(func() {
		for e := range events {
			if e.Kind != co.Joined && c.acks[e.Peer] != nil {
				abort(co.ErrPeerLost)
			}
		}
	})
	for _, m := range c.plan(servers) {
		if err := c.measure(ctx, m); err != nil {
			return c.results, fmt.Errorf("%s %s: %w", m.result.Test, m.result.Measure, blame(ctx, servers, err))
		}
	}
	return c.results, nil
}

func (c *client) onAck(_ context.Context, from *co.Peer, a ack) (none struct{}, _ error) {
	if a.Error != "" && c.acks[from] != nil {
		c.abort(fmt.Errorf("the perf server %q reports: %s", from.Name(), a.Error))
	}
	select {
	case c.acks[from] <- a.Number:
		return none, nil
	default:
		return none, errors.New("an acknowledgement that nothing waits for")
	}
}

// blame names a server that has gone, whichever call met that first.
func blame(ctx context.Context, servers []Server, err error) error {
	select {
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(200 * time.Millisecond): // a bare connection may end a moment before the link
	}
	for _, s := range servers {
		if cause := s.peer.Err(); cause != nil {
			return fmt.Errorf("the perf server %q at %v went away: %w", s.peer.Name(), s.address, cause)
		}
	}
	return err
}

type measurement struct {
	result  Result
	servers []Server
	run     func(context.Context, []Server, *Result) error
}

// plan takes connections and commands to one server at a time, and the rest to all at once.
func (c *client) plan(all []Server) (plan []measurement) {
	add := func(test, measure string, size int, to []Server, run func(context.Context, []Server, *Result) error) {
		r := Result{Test: test, Measure: measure, Size: size}
		var links []string
		for _, s := range to {
			r.Servers, links = append(r.Servers, s.peer.Name()), append(links, s.link())
		}
		if r.Transport = transports(links); slices.Contains(c.Tests, test) {
			plan = append(plan, measurement{r, to, run})
		}
	}
	for one := range slices.Chunk(all, 1) {
		add("connection", Latency, c.PingSize, one, c.connection)
		add("connection", Throughput, c.Size, one, c.connection)
		add("command", Latency, c.PingSize, one, c.calls)
		add("command", Throughput, c.Size, one, c.sends)
	}
	add("commit", Latency, c.PingSize, all, c.commits)
	add("commit", Throughput, c.Size, all, c.commits)
	add("barrier", Latency, 0, all, c.barrier)
	return plan
}

func (c *client) measure(ctx context.Context, m measurement) error {
	what := m.result.Test + " " + m.result.Measure
	c.steps.Store(0)
	c.Progress(what, 0, 0)
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { c.watch(what, done) })
	err := m.run(ctx, m.servers, &m.result)
	close(done)
	if watching.Wait(); err == nil {
		c.results = append(c.results, m.result)
	}
	return err
}

// watch reports progress, and ends a measurement that makes none.
func (c *client) watch(what string, done <-chan struct{}) {
	const ticksASecond = 10
	ticker := time.NewTicker(time.Second / ticksASecond)
	defer ticker.Stop()
	start, moved, steps := time.Now(), time.Now(), int64(0)
	for tick := 1; ; tick++ {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if now := c.steps.Load(); now != steps {
			steps, moved = now, time.Now()
		} else if c.Patience > 0 && time.Since(moved) > c.Patience {
			c.abort(fmt.Errorf("no progress for %v (on a slow link, raise --timeout): %w", c.Patience, context.DeadlineExceeded))
		}
		if tick%ticksASecond == 0 {
			c.Progress(what, time.Since(start), steps)
		}
	}
}
