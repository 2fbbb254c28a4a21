package perf

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/object"
)

// dial makes a bare connection on the transport that the user named, which the link may not use.
func (c *client) dial(ctx context.Context, s Server) (connection.Connection, error) {
	text, err := listenCommand.Call(ctx, s.peer, s.address.String())
	if err != nil {
		return nil, err
	}
	offered, err := connection.Parse(text)
	if err != nil {
		return nil, err
	}
	d := s.address
	d.Port, d.Path = offered.Port, offered.Path
	if c.Patience > 0 { // before a firewall's silence is taken for a slow link
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Patience/2)
		defer cancel()
	}
	conn, err := connection.Dial(ctx, d.String(), c.Security)
	if err != nil {
		return nil, fmt.Errorf("%w (this test needs a second port on the server: behind a firewall, give it --ports; or leave the test out with --tests)", err)
	}
	return conn, nil
}

func (c *client) connection(ctx context.Context, to []Server, r *Result) error {
	conn, err := c.dial(ctx, to[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	r.Transport = conn.Description().Transport

	kind := byte(frameSink)
	if r.Measure == Latency {
		kind = frameEcho
	}
	data := newSource(r.Size)
	frames := [2][]byte{newFrame(kind, data[0].Data), newFrame(kind, data[1].Data)}
	in := bufio.NewReader(conn)
	var answer []byte
	echo := func(frame []byte) (err error) {
		if _, err = conn.Write(frame); err != nil {
			return err
		}
		if answer, err = readFrame(in, answer); err == nil && !bytes.Equal(answer, frame) {
			return errCorrupt
		}
		return err
	}
	if r.Measure == Latency {
		return c.pingPong(ctx, r, func(number uint64) error { return echo(frames[number%2]) })
	}
	// The transport has its own flow control, so only the end needs an answer.
	var count uint64
	start := time.Now()
	for ; count == 0 || time.Since(start) < c.Duration; count++ {
		if _, err := conn.Write(frames[count%2]); err != nil {
			return err
		}
		c.steps.Add(1)
	}
	err = echo(newFrame(frameEcho, nil))
	r.finish(count, time.Since(start))
	return err
}

func (c *client) calls(ctx context.Context, to []Server, r *Result) error {
	data := newSource(r.Size)
	return c.pingPong(ctx, r, func(number uint64) error {
		sent := data.message(number, false)
		got, err := echoCommand.Call(ctx, to[0].peer, sent)
		if err == nil && (got.Number != number || !bytes.Equal(got.Data, sent.Data)) {
			return fmt.Errorf("the echo of message %d is corrupt", number)
		}
		return err
	})
}

func (c *client) sends(ctx context.Context, to []Server, r *Result) error {
	data := newSource(r.Size)
	return c.flood(ctx, r,
		func(number uint64, ack bool) error {
			return sinkCommand.Send(ctx, data.message(number, ack), to[0].peer)
		},
		func(number uint64) error { return c.await(ctx, to, number) })
}

func (c *client) await(ctx context.Context, from []Server, number uint64) error {
	for _, s := range from {
		select {
		case got := <-c.acks[s.peer]:
			if got != number {
				return fmt.Errorf("the perf server %q confirmed message %d in place of %d", s.peer.Name(), got, number)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *client) commits(ctx context.Context, to []Server, r *Result) error {
	data := newSource(r.Size)
	value := data.message(0, false)
	master, err := object.Register(c.node, &value)
	if err != nil {
		return err
	}
	defer master.Close()
	for _, s := range to {
		if _, err := followCommand.Call(ctx, s.peer, master.Ref()); err != nil {
			return err
		}
	}
	c.awaitGroups(ctx, to)
	commit := func(number uint64, ack bool) error {
		value = data.message(number, ack)
		_, err := master.Commit(ctx)
		return err
	}
	linksBefore, groupsBefore := c.sent()
	if r.Measure == Throughput {
		err = c.flood(ctx, r, commit, func(number uint64) error { return c.await(ctx, to, number) })
	} else {
		err = c.pingPong(ctx, r, func(number uint64) error {
			if err := commit(number, true); err != nil {
				return err
			}
			return c.await(ctx, to, number)
		})
	}
	// A group may be listed and not heard, so the counters say what carried the commits.
	// Probes and heartbeats stay below half a copy of the data.
	links, groups := c.sent()
	half := r.Count * uint64(max(r.Size, 16)) / 2
	if groups-groupsBefore > half {
		if links-linksBefore > half {
			r.Transport = "rsp+" + r.Transport
		} else {
			r.Transport = "rsp"
		}
	}
	return err
}

func (c *client) sent() (links, groups uint64) {
	stats := c.node.Stats()
	for _, p := range stats.Peers {
		links += p.BytesSent
	}
	for _, g := range stats.Groups {
		groups += g.BytesSent
	}
	return links, groups
}

// awaitGroups gives the servers that list a group a moment to answer its probes.
func (c *client) awaitGroups(ctx context.Context, servers []Server) {
	listing := 0
	for _, s := range servers {
		if c.sharesGroup(s.peer) {
			listing++
		}
	}
	for start := time.Now(); listing > 1 && ctx.Err() == nil && time.Since(start) < time.Second; time.Sleep(5 * time.Millisecond) {
		hearing := 0
		for _, g := range c.node.Stats().Groups {
			hearing += g.Peers
		}
		if hearing >= listing {
			return
		}
	}
}

func (c *client) sharesGroup(p *co.Peer) bool {
	for _, g := range c.node.Stats().Groups {
		own, _ := connection.Parse(g.Addr)
		if slices.ContainsFunc(p.Addrs(), func(text string) bool {
			d, err := address.ParseTold(text)
			return err == nil && address.IsGroup(d) && d.Host == own.Host && d.Port == own.Port
		}) {
			return true
		}
	}
	return false
}

func (c *client) barrier(ctx context.Context, to []Server, r *Result) error {
	b, err := barrier.New(c.node, len(to)+1)
	if err != nil {
		return err
	}
	defer b.Close()
	for _, s := range to {
		if _, err := enterCommand.Call(ctx, s.peer, b.Ref()); err != nil {
			return err
		}
	}
	return c.pingPong(ctx, r, func(number uint64) error {
		round, err := b.Enter(ctx)
		if err == nil && (round.Number != number || round.Entered != len(to)+1) {
			return fmt.Errorf("round %d of %d came in place of round %d of %d", round.Number, round.Entered, number, len(to)+1)
		}
		return err
	})
}
