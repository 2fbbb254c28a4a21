package node

import (
	"sync"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/wait"
)

// A loopback carries a node's messages to itself, so that a service treats a local replica as any
// other. They are queued, not handed over, because senders hold their locks.
type loopback struct {
	peer *Peer
	wake chan struct{}
	backlog

	mu       sync.Mutex
	queue    []Message
	finished bool

	spare []Message // guarded by peer.receiving
}

func newSelf(n *Node) *Peer {
	p := newPeer(n, n.hello())
	p.loop = &loopback{peer: p, wake: make(chan struct{}, 1)}
	n.tasks.Go(p.loop.run)
	return p
}

func (l *loopback) post(kind wire.Kind, head, body []byte) {
	buf := buffer.Get(len(head) + len(body))
	buf.B = append(append(buf.B, head...), body...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.finished {
		buf.Release()
		return
	}
	l.queue = append(l.queue, Message{Kind: kind, Data: buf.B, buf: buf})
	l.bytes.Add(int64(wire.HeaderSize + len(buf.B)))
	wait.Signal(l.wake)
}

func (l *loopback) run() {
	for {
		select {
		case <-l.wake:
			l.drain()
		case <-l.peer.ended:
			l.mu.Lock()
			l.finished = true
			l.mu.Unlock()
			l.drain()
			return
		}
	}
}

func (l *loopback) drain() {
	l.peer.receiving.Lock()
	defer l.peer.receiving.Unlock()
	l.mu.Lock()
	batch := l.queue
	l.queue = l.spare[:0]
	l.mu.Unlock()
	for _, m := range batch {
		l.peer.deliver(m)
		l.sent(wire.HeaderSize + len(m.Data))
		m.buf.Release()
	}
	clear(batch)
	l.spare = batch
}

// Settle delivers what the node has sent to itself through p. For another peer it does nothing.
// The caller must hold no lock that a service takes.
func (p *Peer) Settle() {
	if p.loop != nil && p.loop.bytes.Load() > 0 {
		p.loop.drain()
	}
}
