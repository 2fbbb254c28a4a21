package plane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/buffer"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wire"
)

const (
	// Small is the largest body that travels on the control connection.
	Small = 32 << 10
	// MaxUrgent is the largest frame on the control connection.
	MaxUrgent = 8 << 20
	// headRoom is what a frame may hold beyond Limits.Message, for its fields.
	headRoom = 64 << 10

	// A blocked writer looks up this often, and after stallTicks without progress the peer has stalled.
	tick       = 100 * time.Millisecond
	stallTicks = 5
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

// A backlog counts a lane's unsent bytes, and wakes those who wait for it to shrink.
type backlog struct {
	bytes     atomic.Int64
	idleTicks atomic.Int32 // since the last byte left a blocked writer
	awaited   atomic.Bool

	mu    sync.Mutex
	moved chan struct{}
}

// fits lets a message larger than the limit go alone.
func (b *backlog) fits(size int, limit int64) bool {
	queued := b.bytes.Load()
	return queued <= 0 || queued+int64(size) <= limit
}

func (b *backlog) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.moved == nil {
		b.moved = make(chan struct{})
		b.awaited.Store(true)
	}
	return b.moved
}

func (b *backlog) sent(n int) {
	b.bytes.Add(int64(-n))
	if !b.awaited.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.awaited.Swap(false) {
		close(b.moved)
		b.moved = nil
	}
}

// A writeError is a lane's failure to send, after which it may still receive.
type writeError struct{ error }

// A lane is what a link's two connections have in common.
type lane struct {
	peer *Peer
	conn connection.Connection
	wake chan struct{}
	backlog
}

func (l *lane) init(p *Peer, conn connection.Connection) {
	l.peer, l.conn, l.wake = p, conn, make(chan struct{}, 1)
}

// await sleeps until the writer has work, and reports false when the link is over.
func (l *lane) await() bool {
	select {
	case <-l.wake:
		return true
	case <-l.peer.ended:
		return false
	}
}

// writeAll sends b while keeping account of progress. It reports a failure to the peer.
func (l *lane) writeAll(b []byte) bool {
	const piece = 4 << 20 // so that the backlog shrinks as a large message leaves
	timeout := max(l.peer.node.cfg.PeerTimeout, 2*stallTicks*tick)
	for len(b) > 0 {
		n, err := l.conn.Write(b[:min(len(b), piece)])
		b = b[n:]
		if n > 0 {
			l.idleTicks.Store(0)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) && !isClosed(l.peer.ended) {
			err = l.conn.SetWriteDeadline(time.Now().Add(tick))
			if time.Duration(l.idleTicks.Add(1)-1)*tick > timeout {
				err = fmt.Errorf("it has read nothing for %v", timeout)
			}
		}
		l.sent(n)
		l.peer.traffic.sent.Add(uint64(n))
		if err != nil {
			l.peer.laneEnded <- writeError{err}
			return false
		}
	}
	return true
}

// close gives up on unsent bytes: an orderly end has waited for the peer to read them.
func (l *lane) close() {
	_ = l.conn.SetWriteDeadline(time.Now())
	_ = l.conn.Close()
}
