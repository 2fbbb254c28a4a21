// Package multicast sends one stream of bytes to many readers at the cost of one: reliably,
// in order, over UDP multicast.
//
//	const address = "rsp://239.255.42.43:4243?interface=lo"
//	master, err := multicast.Join(ctx, address, connection.Config{})
//	tile, err := multicast.Join(ctx, address, connection.Config{})
//	master.Write(scene)
//	stream, err := tile.Accept(ctx)
//	io.ReadFull(stream, scene)
//
// Each member writes one stream and reads those of all the others. Most programs don't
// need this package: they add an rsp:// address to co.Config.Listen.
package multicast

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/group"
)

// Group is one member of a reliable multicast group. It is a connection.Listener, and is
// safe for concurrent use.
type Group struct {
	member *group.Group
}

// Join enters the group at an rsp:// address, and returns once the members know it.
// A group that is not on the loopback interface needs cfg.Secret or cfg.Insecure;
// cfg.TLS can't secure one. ctx bounds the start only.
func Join(ctx context.Context, address string, cfg connection.Config) (*Group, error) {
	d, err := connection.Parse(address)
	if err != nil {
		return nil, err
	}
	if d.Transport != "rsp" {
		return nil, fmt.Errorf("join %s: not a multicast group (a good address: rsp://239.255.42.43:4243?interface=eth0)", d)
	}
	// Listen checks cfg and the off-host rule, as it does for every transport.
	l, err := connection.Listen(ctx, address, cfg)
	if err != nil {
		return nil, err
	}
	return l.(*Group), nil
}

// Write sends p to all other members. One that joins later starts at a Write's first byte.
// It returns once p is in the window, and waits while the slowest reader keeps that full.
func (g *Group) Write(p []byte) (int, error) { return g.member.Write(p) }

// SetWriteDeadline makes present and future Writes fail at t, with an error matching
// os.ErrDeadlineExceeded. The zero time means never.
func (g *Group) SetWriteDeadline(t time.Time) error { return g.member.SetWriteDeadline(t) }

// Flush waits until all other members have acknowledged what was written, or are gone.
func (g *Group) Flush(ctx context.Context) error { return g.member.Flush(ctx) }

// Accept returns another member's stream, which can only be read; its RemoteAddr is that
// member's name. Every member has one, even if it never writes. A window of each stream is
// buffered, also before its Accept; one that is left full for 5 s ends in an error.
func (g *Group) Accept(ctx context.Context) (connection.Connection, error) {
	return g.member.Accept(ctx)
}

// Description is the group's address.
func (g *Group) Description() connection.Description { return g.member.Description() }

// Close flushes and leaves the group. It may be repeated, and wakes blocked calls with an
// error matching net.ErrClosed.
func (g *Group) Close() error { return g.member.Close() }

// Stats are one member's counters. Those of type uint64 count from its Join.
type Stats struct {
	Members       int    // the other members that it knows
	BytesSent     uint64 // of its own stream, without repairs
	BytesReceived uint64 // of the others' streams
	RepairsSent   uint64 // datagrams that it sent again
	RepairsAsked  uint64 // gaps, each time that it reported one
	Dropped       uint64 // stray, truncated, foreign and replayed datagrams
	Evictions     uint64 // readers that it stopped waiting for
	Rate          int64  // the bytes a second that it has sent lately
	Window        int64  // the bytes that are written and not yet acknowledged
	Slowest       string // the name of the reader that is furthest behind
}

// Stats returns the present counters.
func (g *Group) Stats() Stats { return Stats(g.member.Stats()) }

func init() { connection.Register("rsp", transport{}) }

type transport struct{}

// SecuresItself is true, as TLS has no handshake for more than two.
func (transport) SecuresItself() bool { return true }

func (transport) Dial(context.Context, connection.Description, connection.Config) (connection.Connection, error) {
	return nil, fmt.Errorf("a multicast group is joined, not dialled: use multicast.Join, or list it in co.Config.Listen: %w", errors.ErrUnsupported)
}

func (transport) Listen(ctx context.Context, d connection.Description, cfg connection.Config) (connection.Listener, error) {
	member, err := group.Join(ctx, d, group.Config{Connection: cfg, Evicted: func(_ uuid.UUID, name string) {
		cfg.Logger.Warn("evicted a silent or stuck member from the multicast group", "group", d.String(), "member", name)
	}})
	if err != nil {
		return nil, err
	}
	return &Group{member}, nil
}
