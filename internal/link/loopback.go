package link

import (
	"sync"
	"sync/atomic"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/wait"
)

// A loopback carries a node's messages to itself, so that a service treats a local replica as any
// other. They are queued, not handed over, because senders hold their locks.
type loopback struct {
	link    *Link
	wake    chan struct{}
	pending atomic.Int64 // messages that are not delivered

	mu       sync.Mutex
	queue    []localMessage
	finished bool

	spare []localMessage // guarded by link.receiving
}

type localMessage struct {
	kind wire.Kind
	head *buffer.Buffer
	body buffer.Slice // joined to the head on delivery, as a long copy must not hold the sender's locks
	room Room
}

// NewLoopback returns a node's link to itself, which is open.
func (h *Host) NewLoopback(hello *wire.Hello, handler Handler) *Link {
	l := h.New(hello, handler)
	l.loop = &loopback{link: l, wake: make(chan struct{}, 1)}
	return l
}

func (l *loopback) post(room Room, kind wire.Kind, head []byte, body buffer.Slice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.finished {
		l.queue = append(l.queue, localMessage{kind, buffer.Copy(head), body.Retain(), room})
		l.pending.Add(1)
		wait.Signal(l.wake)
	}
}

func (l *loopback) run() {
	for {
		select {
		case <-l.wake:
			l.drain()
		case <-l.link.ended:
			l.mu.Lock()
			l.finished = true
			l.mu.Unlock()
			l.drain()
			return
		}
	}
}

func (l *loopback) drain() {
	l.link.receiving.Lock()
	defer l.link.receiving.Unlock()
	l.mu.Lock()
	batch := l.queue
	l.queue = l.spare[:0]
	l.mu.Unlock()
	for _, m := range batch {
		_, _ = m.head.Write(m.body.Data)
		m.body.Release()
		l.link.deliver(Message{Kind: m.kind, Data: m.head.B, Buf: m.head})
		m.head.Release()
		m.room.Release()
		l.pending.Add(-1)
	}
	clear(batch)
	l.spare = batch
}

// Settle delivers what a node has sent to itself. On another link it does nothing.
// The caller must hold no lock that the handler takes.
func (l *Link) Settle() {
	if l.loop != nil && l.loop.pending.Load() > 0 {
		l.loop.drain()
	}
}
