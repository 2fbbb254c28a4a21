package node

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

const (
	// Messages are gathered into chunks, and an urgent one waits for one chunk at most.
	chunkSize = 64 << 10
	// A burst is this many messages, each this soon after the last, without a wait or an answer between.
	burstLength = 3
	burstGap    = 20 * time.Microsecond
	// Answers can't wait for room, so a peer that asks and never reads is cut off this far past Limits.Queue.
	overdraft = 64 << 20
)

// A controlLane sends small messages: from the sender's goroutine after an idle gap,
// and gathered into fewer writes during a burst.
type controlLane struct {
	lane
	streak atomic.Int32

	mu       sync.Mutex
	urgent   *buffer.Buffer
	chunks   []*buffer.Buffer // the last one is still being filled
	begun    buffer.Slice     // the rest of a write that the socket took only part of
	writing  bool             // the writer goroutine has the connection
	gathered bool             // listed in node.gathering
	finished bool
	lastPost time.Duration
	lastWait uint32
}

func newControlLane(p *Peer, conn connection.Connection) *controlLane {
	c := &controlLane{}
	c.init(p, conn)
	return c
}

func (c *controlLane) post(kind wire.Kind, head, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.admit(len(head) + len(body)) {
		return
	}
	c.enqueue(kind, head, body)
	now, waits := poll.Now(), c.peer.node.gathering.waits.Load()
	if now-c.lastPost > burstGap || waits != c.lastWait {
		c.streak.Store(0)
	}
	c.lastPost, c.lastWait = now, waits
	switch {
	case c.writing:
	case len(c.chunks) > 1 || c.streak.Load() < burstLength && c.streak.Add(1) > 0:
		c.flushLocked()
		c.lastPost = poll.Now()
	case !c.gathered:
		c.gathered = true
		c.peer.node.gathering.add(c)
		wait.Signal(c.wake)
	}
}

func (c *controlLane) enqueue(kind wire.Kind, head, body []byte) {
	size := wire.HeaderSize + len(head) + len(body)
	if n := len(c.chunks); n == 0 || c.chunks[n-1].Len()+size > chunkSize {
		c.chunks = append(c.chunks, buffer.Get(size))
	}
	appendFrame(c.chunks[len(c.chunks)-1], kind, head, body)
}

func appendFrame(b *buffer.Buffer, kind wire.Kind, head, body []byte) {
	b.Grow(wire.HeaderSize + len(head) + len(body))
	b.B = wire.AppendFrame(b.B, kind, head, body)
}

func (c *controlLane) urge(kind wire.Kind, fields []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.admit(len(fields)) {
		return
	}
	if c.urgent == nil {
		c.urgent = buffer.Get(wire.HeaderSize + len(fields))
	}
	appendFrame(c.urgent, kind, fields, nil)
	c.flushLocked()
}

func (c *controlLane) admit(size int) bool {
	if c.finished {
		return false
	}
	if c.bytes.Add(int64(wire.HeaderSize+size))-overdraft > c.peer.node.cfg.Limits.Queue {
		c.finished = true
		c.peer.fail(errors.New("it does not read the answers to its requests"))
	}
	return !c.finished
}

// finish queues the goodbye as the lane's last message.
func (c *controlLane) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.admit(0) {
		c.enqueue(wire.KindGoodbye, nil, nil)
		c.finished = true
		c.flushLocked()
	}
}

func (c *controlLane) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
}

// flushLocked writes what the connection takes at once, and leaves the rest to the writer goroutine.
func (c *controlLane) flushLocked() {
	for !c.writing {
		next := c.take()
		if next.Buf == nil {
			return
		}
		n, _ := poll.TryWrite(c.conn, next.Data) // the writer meets the same error, and reports it
		c.sent(n)
		c.peer.traffic.sent.Add(uint64(n))
		if n == len(next.Data) {
			next.Release()
			continue
		}
		c.begun, c.writing = buffer.Slice{Data: next.Data[n:], Buf: next.Buf}, true
		wait.Signal(c.wake)
	}
}

// take returns the bytes to write next, if any.
func (c *controlLane) take() (next buffer.Slice) {
	switch {
	case c.begun.Buf != nil:
		next, c.begun = c.begun, buffer.Slice{}
	case c.urgent != nil:
		if len(c.chunks) == 1 { // saves a write
			rest := c.takeChunk()
			_, _ = c.urgent.Write(rest.B)
			rest.Release()
		}
		next, c.urgent = buffer.Whole(c.urgent), nil
	case len(c.chunks) > 0:
		next = buffer.Whole(c.takeChunk())
	}
	return next
}

func (c *controlLane) takeChunk() *buffer.Buffer {
	first := c.chunks[0]
	c.chunks[0] = nil
	if len(c.chunks) == 1 {
		c.chunks = c.chunks[:0] // keeps the storage
	} else {
		c.chunks = c.chunks[1:]
	}
	return first
}

func (c *controlLane) write() {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finished, c.writing, c.chunks = true, true, nil
		c.peer.node.gathering.remove(c)
	}()
	for c.await() {
		for {
			c.mu.Lock()
			next := c.take()
			c.writing = next.Buf != nil
			if c.gathered {
				c.gathered = false
				c.peer.node.gathering.remove(c)
			}
			c.mu.Unlock()
			if next.Buf == nil {
				break
			}
			ok := c.writeAll(next.Data)
			next.Release()
			if !ok {
				return
			}
		}
	}
}
