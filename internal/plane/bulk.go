package plane

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/buffer"
	"github.com/collage/collage/internal/poll"
	"github.com/collage/collage/internal/wire"
)

// A bulkLane carries large messages on a connection of their own, so that nothing small waits
// behind them. They are written from the sender's buffer, and read into the receiver's.
type bulkLane struct {
	lane

	mu       sync.Mutex
	queue    []bulkMessage
	finished bool
}

type bulkMessage struct {
	head []byte // with the frame's header
	body buffer.Slice
}

// newBulkLane returns a lane that sends the bytes of first, if any, before all messages.
func newBulkLane(p *Peer, conn connection.Connection, first []byte) *bulkLane {
	b := &bulkLane{}
	b.init(p, conn)
	if len(first) > 0 {
		b.push(bulkMessage{head: first})
	}
	return b
}

func (b *bulkLane) post(kind wire.Kind, head []byte, body buffer.Slice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return
	}
	b.finished = kind == wire.KindGoodbye
	b.push(bulkMessage{append(wire.AppendHeader(nil, kind, len(head)+len(body.Data)), head...), body.Retain()})
}

func (b *bulkLane) push(m bulkMessage) {
	b.queue = append(b.queue, m)
	b.bytes.Add(int64(len(m.head) + len(m.body.Data)))
	poll.Signal(b.wake)
}

// finish queues the goodbye as the lane's last message.
func (b *bulkLane) finish() { b.post(wire.KindGoodbye, nil, buffer.Slice{}) }

func (b *bulkLane) take() (m bulkMessage, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return m, false
	}
	m, b.queue[0] = b.queue[0], m
	b.queue = b.queue[1:]
	return m, true
}

func (b *bulkLane) write() {
	defer b.discard()
	for b.await() {
		for m, ok := b.take(); ok; m, ok = b.take() {
			// The head shares a packet with the body's first bytes.
			lead := min(len(m.body.Data), 4<<10)
			sent := b.writeAll(slices.Concat(m.head, m.body.Data[:lead])) && b.writeAll(m.body.Data[lead:])
			m.body.Release()
			if !sent {
				return
			}
		}
	}
}

func (b *bulkLane) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.queue {
		m.body.Release()
	}
	b.queue, b.finished = nil, true
}

func (b *bulkLane) read() {
	b.peer.laneEnded <- readError(b.peer.readFrames(heardFrom{b.conn, b.peer}, func(m Message) {
		b.peer.receiving.Lock()
		defer b.peer.receiving.Unlock()
		b.peer.deliver(m)
	}))
}

// readFrames reads each frame of r into a buffer of its own, up to a goodbye or an error.
func (p *Peer) readFrames(r io.Reader, deliver func(Message)) error {
	header := make([]byte, wire.HeaderSize)
	for {
		if _, err := io.ReadFull(r, header); err != nil {
			return err
		}
		kind, size := wire.ParseHeader(header)
		if kind == wire.KindGoodbye {
			return errGoodbye
		}
		if err := p.node.checkLength(size); err != nil {
			return err
		}
		buf, err := buffer.Read(r, int(size))
		if err != nil {
			return err
		}
		deliver(Message{Kind: kind, Data: buf.B, buf: buf})
		buf.Release()
	}
}

// checkLength refuses a frame that is beyond Limits.Message, or beyond an int.
func (n *Node) checkLength(size int64) error {
	if limit := min(n.cfg.Limits.Message, math.MaxInt-2*headRoom); size-headRoom > limit {
		return fmt.Errorf("it sent a message of %d bytes, and Limits.Message is %d", size, limit)
	}
	return nil
}

// heardFrom counts bulk bytes as signs of life: on a full link, heartbeats may be late.
type heardFrom struct {
	io.Reader
	peer *Peer
}

func (h heardFrom) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	if n > 0 {
		h.peer.heard.Store(true)
	}
	return n, err
}
