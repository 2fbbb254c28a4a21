package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

const (
	// Small is the largest body that travels on the control connection.
	Small = 32 << 10
	// MaxUrgent is the largest frame on the control connection.
	MaxUrgent = 8 << 20
	// headRoom is what a frame may hold beyond Limits.Message, for its fields.
	headRoom = 64 << 10
)

// ErrStalled reports a peer whose queue is full, and that has stopped reading.
var ErrStalled = errors.New("peer has stopped reading")

// Post queues a message and never waits; whoever can send without bound calls Room first.
// It copies head and retains body. After the link has ended it does nothing.
func (p *Peer) Post(kind wire.Kind, head []byte, body buffer.Slice) {
	switch {
	case p.loop != nil:
		p.loop.post(kind, head, body.Data)
	case len(body.Data) <= Small:
		p.control.post(kind, head, body.Data)
	default:
		p.bulk.post(kind, head, body)
	}
}

// Tell is Post without a body.
func (p *Peer) Tell(kind wire.Kind, fields []byte) { p.Post(kind, fields, buffer.Slice{}) }

// TellAfter is Tell for a message that must not overtake an earlier one with a body of size bytes.
func (p *Peer) TellAfter(size int, kind wire.Kind, fields []byte) {
	if p.loop == nil && size > Small {
		p.bulk.post(kind, fields, buffer.Slice{})
	} else {
		p.Tell(kind, fields)
	}
}

// Urgent sends a message at once, ahead of all that Post has queued.
// Urgent messages keep their order among themselves.
func (p *Peer) Urgent(kind wire.Kind, fields []byte) {
	if p.loop != nil {
		p.loop.post(kind, fields, nil)
		return
	}
	p.control.urge(kind, fields)
}

// Fits returns ErrTooLarge if either node's Limits.Message is less than size.
func (p *Peer) Fits(size int) error {
	if err := p.node.Fits(size); err != nil {
		return err
	}
	if int64(size) > p.hello.Message {
		return fmt.Errorf("%w: %d bytes, and Limits.Message is %d on %v", fault.ErrTooLarge, size, p.hello.Message, p)
	}
	return nil
}

// Fits returns ErrTooLarge if the node's Limits.Message is less than size.
func (n *Node) Fits(size int) error {
	if int64(size) > n.cfg.Limits.Message {
		return fmt.Errorf("%w: %d bytes, and Limits.Message is %d", fault.ErrTooLarge, size, n.cfg.Limits.Message)
	}
	return nil
}

// HasRoom reports whether a body of size bytes fits the peer's queue now.
func (p *Peer) HasRoom(size int) bool { return p.queueFor(size).fits(size, p.node.cfg.Limits.Queue) }

// Room waits until a body of size bytes fits the peer's queue.
func (p *Peer) Room(ctx context.Context, size int) error { return p.room(ctx, size, false) }

// RoomOrStall is Room, but returns ErrStalled once the peer has read nothing for half a second.
func (p *Peer) RoomOrStall(ctx context.Context, size int) error { return p.room(ctx, size, true) }

func (p *Peer) room(ctx context.Context, size int, impatient bool) error {
	q := p.queueFor(size)
	for !p.HasRoom(size) {
		moved := q.next()
		if p.HasRoom(size) {
			break
		}
		// One that a group has evicted has used most of its time up.
		if idle := q.idleTicks.Load(); impatient && (idle > stallTicks || idle > 1 && p.suspected.Load()) {
			return ErrStalled
		}
		select {
		case <-moved:
		case <-p.ended:
			return p.err
		case <-p.node.ctx.Done():
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *Peer) queueFor(size int) *backlog {
	switch {
	case p.loop != nil:
		return &p.loop.backlog
	case size <= Small:
		return &p.control.backlog
	default:
		return &p.bulk.backlog
	}
}
