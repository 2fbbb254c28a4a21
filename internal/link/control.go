package link

import (
	"fmt"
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
)

// A controlLane sends small messages: from the sender's goroutine after an idle gap,
// and gathered into fewer writes during a burst.
type controlLane struct {
	lane
	streak  atomic.Int32
	notices atomic.Int64 // unsent bytes of them

	mu       sync.Mutex
	alone    [128]byte
	urgent   chunk
	chunks   []chunk // the last one is still being filled
	begun    chunk   // the socket took only a part of it
	writing  bool    // the writer goroutine has the connection
	gathered bool    // listed in host.gathering
	finished bool
	lastPost time.Duration
	lastWait uint32
}

// A chunk is frames that leave in one write.
type chunk struct {
	*buffer.Buffer
	written       int
	room, notices int64 // what its frames count for until they have left
}

func (c *chunk) add(room int64, kind wire.Kind, head, body []byte) {
	size := wire.HeaderSize + len(head) + len(body)
	if c.Buffer == nil {
		c.Buffer = buffer.Get(size)
	}
	c.Grow(size)
	c.B = wire.AppendFrame(c.B, kind, head, body)
	if c.room += room; room == 0 {
		c.notices += int64(size)
	}
}

func newControlLane(l *Link, conn connection.Connection) *controlLane {
	c := &controlLane{}
	c.init(l, conn)
	return c
}

// post queues a message that has so much room, or without any a notice.
func (c *controlLane) post(room int64, kind wire.Kind, head, body []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished || room == 0 && !c.admitNotice(len(head)) {
		return
	}
	c.enqueue(room, kind, head, body)
	gathering := &c.link.host.gathering
	now, waits := poll.Now(), gathering.waits.Load()
	if now-c.lastPost > burstGap || waits != c.lastWait {
		c.streak.Store(0)
	}
	c.lastPost, c.lastWait = now, waits
	switch {
	case c.writing:
	case len(c.chunks) > 1:
		c.flushLocked()
		c.lastPost = poll.Now()
	case c.streak.Load() < burstLength:
		c.streak.Add(1)
		c.flushLocked()
		c.lastPost = poll.Now()
	case !c.gathered:
		c.gathered = true
		gathering.add(c)
		wait.Signal(c.wake)
	}
}

func (c *controlLane) enqueue(room int64, kind wire.Kind, head, body []byte) {
	if n := len(c.chunks); n == 0 || c.chunks[n-1].Len()+wire.HeaderSize+len(head)+len(body) > chunkSize {
		c.chunks = append(c.chunks, chunk{})
	}
	c.chunks[len(c.chunks)-1].add(room, kind, head, body)
}

func (c *controlLane) postUrgent(kind wire.Kind, fields []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished && !c.writeAlone(kind, fields) && c.admitNotice(len(fields)) {
		c.urgent.add(0, kind, fields, nil)
		c.flushLocked()
	}
}

// writeAlone writes a short notice that nothing is queued before, without a buffer or any account of it.
// It reports false if it has done nothing.
func (c *controlLane) writeAlone(kind wire.Kind, fields []byte) bool {
	if c.writing || c.urgent.Buffer != nil || len(c.chunks) > 0 || wire.HeaderSize+len(fields) > len(c.alone) {
		return false
	}
	frame := wire.AppendFrame(c.alone[:0], kind, fields, nil)
	n, _ := poll.TryWrite(c.conn, frame) // the writer meets the same error, and reports it
	if c.link.sent.Add(uint64(n)); n < len(frame) && c.admitNotice(len(fields)) {
		c.begun.add(0, kind, fields, nil)
		c.begun.written, c.writing = n, true
		wait.Signal(c.wake)
	}
	return true
}

func (c *controlLane) admitNotice(size int) bool {
	if c.notices.Add(int64(wire.HeaderSize+size)) > maxNotices {
		c.finished = true
		c.link.Fail(fmt.Errorf("it reads too slowly: more than %d MiB of short messages wait for it", maxNotices>>20))
	}
	return !c.finished
}

// finish queues the goodbye as the lane's last message.
func (c *controlLane) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished && c.admitNotice(0) {
		c.enqueue(0, wire.KindGoodbye, nil, nil)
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
		if next.Buffer == nil {
			return
		}
		next.written, _ = poll.TryWrite(c.conn, next.B) // the writer meets the same error, and reports it
		c.link.sent.Add(uint64(next.written))
		if next.written == next.Len() {
			c.done(next)
			continue
		}
		c.begun, c.writing = next, true
		wait.Signal(c.wake)
	}
}

// done frees what a chunk has held.
func (c *controlLane) done(written chunk) {
	written.Release()
	if written.notices > 0 {
		c.notices.Add(-written.notices)
	}
	if written.room > 0 {
		c.link.small.release(&c.link.smallShare, written.room)
	}
}

// take returns the bytes to write next, if any.
func (c *controlLane) take() (next chunk) {
	switch {
	case c.begun.Buffer != nil:
		next, c.begun = c.begun, chunk{}
	case c.urgent.Buffer != nil:
		next, c.urgent = c.urgent, chunk{}
		if len(c.chunks) == 1 { // saves a write
			rest := c.takeChunk()
			_, _ = next.Write(rest.B)
			next.room, next.notices = rest.room, next.notices+rest.notices
			rest.Release()
		}
	case len(c.chunks) > 0:
		next = c.takeChunk()
	}
	return next
}

func (c *controlLane) takeChunk() chunk {
	first := c.chunks[0]
	c.chunks[0] = chunk{}
	if len(c.chunks) == 1 {
		c.chunks = c.chunks[:0] // keeps the storage
	} else {
		c.chunks = c.chunks[1:]
	}
	return first
}

func (c *controlLane) write() {
	gathering := &c.link.host.gathering
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finished, c.writing, c.chunks = true, true, nil
		gathering.remove(c)
	}()
	for c.await() {
		for {
			c.mu.Lock()
			next := c.take()
			c.writing = next.Buffer != nil
			if c.gathered {
				c.gathered = false
				gathering.remove(c)
			}
			c.mu.Unlock()
			if next.Buffer == nil {
				break
			}
			ok := c.writeAll(next.B[next.written:])
			if c.done(next); !ok {
				return
			}
		}
	}
}
