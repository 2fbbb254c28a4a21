package fanout

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/transport/group"
	"github.com/collage/collage/internal/wait"
)

// Small messages are gathered into writes of about this size.
const gatherSize = 64 << 10

// A barred peer's copy of a message of deferredSize follows the group's. Side by side, the two would halve
// the others' rate, and where they share a link it would arrive no sooner.
const deferredSize = 1 << 20

// A writer sends into one group.
type writer struct {
	fanout     *Fanout
	group      *group.Group
	secret     string
	ctx        context.Context // ends when it is replaced, or with the Fanout
	stop       context.CancelFunc
	wake       chan struct{} // for write
	watching   chan struct{} // for watch
	compressor compress.Sender

	mu        sync.Mutex
	queue     []*message
	large     int   // messages in the queue, or being written, that a small one should not wait for
	largeEnd  int64 // where the last of them ends in the stream, or zero once that has left
	probing   bool
	receivers map[uuid.UUID]*receiver
	warned    bool
}

// A message goes to several peers. Its first field differs between them, and the rest is shared.
type message struct {
	kind wire.Kind
	head []byte
	body buffer.Slice
	list wire.Fields // each recipient's tag and first field

	blocks  bool // it is large, and all recipients take blocks
	awaited bool // by a deferred copy
}

func (m *message) address(r *receiver, number uint64) { m.list = m.list.Fixed(r.tag).Uint(number) }

func (m *message) isLarge() bool { return len(m.body.Data) > link.Small }

// receiverAt is called with w.mu held.
func (w *writer) receiverAt(l *link.Link) *receiver {
	if r := w.receivers[l.ID()]; r != nil && r.link == l {
		return r
	}
	return nil
}

// offer multicasts a message if that saves a send, and returns the recipients who still need it.
func (w *writer) offer(kind wire.Kind, to []Recipient, head []byte, body buffer.Slice) []Recipient {
	w.mu.Lock()
	defer w.mu.Unlock()
	large := len(body.Data) > link.Small
	if !large && w.sendsLarge() {
		return to
	}
	n := 0
	for i := range to {
		if r := w.receiverAt(to[i].Room.Link()); r != nil && r.confirmed {
			to[n], to[i] = to[i], to[n]
			n++
		}
	}
	if n < 2 {
		return to
	}
	m := &message{kind: kind, head: slices.Clone(head), body: body.Retain(), list: make(wire.Fields, 0, 12*n), blocks: large}
	for _, recipient := range to[:n] {
		r := w.receiverAt(recipient.Room.Link())
		m.blocks = m.blocks && r.link.Supports(wire.FeatureBlocks)
		m.address(r, recipient.Number)
		r.await(m, recipient)
	}
	for i := n; i < len(to) && len(body.Data) >= deferredSize; i++ {
		if r := w.receiverAt(to[i].Room.Link()); r != nil && w.group.Barred(r.link.ID()) {
			m.body.Retain()
			r.deferred, m.awaited = append(r.deferred, unacked{m, to[i]}), true
			to[n], to[i] = to[i], to[n]
			n++
		}
	}
	if large {
		w.large++
	}
	w.enqueue(m)
	return to[n:]
}

// sendsLarge is called with w.mu held. A Write returns while a whole window has yet to leave.
func (w *writer) sendsLarge() bool {
	if w.largeEnd > 0 && w.group.Sent() >= w.largeEnd {
		w.largeEnd = 0
	}
	return w.large > 0 || w.largeEnd > 0
}

func (w *writer) enqueue(m *message) {
	w.queue = append(w.queue, m)
	wait.Signal(w.wake)
}

// write moves the queue into the group.
func (w *writer) write() {
	gathered := buffer.Get(0)
	defer gathered.Release()
	gather := func(kind wire.Kind, head, body []byte) {
		gathered.Grow(wire.HeaderSize + len(head) + len(body))
		gathered.B = wire.AppendFrame(gathered.B, kind, head, body)
	}
	var written int64
	flush := func(front, data []byte, _ int) bool {
		_, _ = gathered.Write(front)
		n, err := w.group.Write(gathered.B, data) // what does not arrive is sent again by unicast
		gathered.B, written = gathered.B[:0], written+int64(n)
		return err == nil
	}
	for wait.For(w.ctx, w.wake) == nil {
		w.mu.Lock()
		batch := w.queue
		w.queue, w.probing = nil, false
		w.mu.Unlock()
		for i, m := range batch {
			gather(wire.KindCast, m.list, nil)
			switch {
			case m.blocks:
				w.compressor.Send(m.kind, m.head, m.body.Data, flush)
			case m.isLarge():
				flush(append(wire.AppendHeader(nil, m.kind, len(m.head)+len(m.body.Data)), m.head...), m.body.Data, 0)
			default:
				gather(m.kind, m.head, m.body.Data)
				if gathered.Len() >= gatherSize || i == len(batch)-1 {
					flush(nil, nil, 0)
				}
			}
			m.body.Release()
			if m.awaited {
				w.group.AwaitSent(written)
			}
			if m.isLarge() {
				w.mu.Lock()
				for _, r := range w.receivers {
					r.sendDeferred(m)
				}
				w.large, w.largeEnd = w.large-1, written
				w.mu.Unlock()
			}
		}
	}
}

func (w *writer) awaitsLarge() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.receivers {
		if r.large > 0 {
			return true
		}
	}
	return false
}
