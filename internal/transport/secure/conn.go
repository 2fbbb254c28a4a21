package secure

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/internal/transport/poll"
)

const (
	closeWait   = time.Second      // Close waits this long for spooled bytes to leave,
	closeLinger = 10 * time.Second // and they get this long in the background
)

// Conn is a TLS session whose writes survive a deadline, and can be tried without blocking.
type Conn struct {
	tls   *tls.Conn
	spool *spool

	reading sync.Mutex
	writing sync.Mutex // keeps each Write in one piece
	closing sync.Mutex // orders Close and changes of the read deadline
	closed  atomic.Bool
}

// NetConn returns the next layer.
func (c *Conn) NetConn() net.Conn { return c.tls }

// LocalAddr is that of the stream below.
func (c *Conn) LocalAddr() net.Addr { return c.spool.LocalAddr() }

// RemoteAddr is that of the stream below.
func (c *Conn) RemoteAddr() net.Addr { return c.spool.RemoteAddr() }

// Read may be repeated after a deadline or poll.ErrWouldBlock.
func (c *Conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := c.tls.Read(p)
	if err != nil && c.closed.Load() {
		err = net.ErrClosed
	}
	return n, err
}

// Write sends p. The bytes that it counts are on their way, also when it fails by a deadline.
func (c *Conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.write(p, true)
}

// TryWrite sends as much of p as it can without blocking, whatever the deadline.
func (c *Conn) TryWrite(p []byte) (int, error) {
	if !c.writing.TryLock() {
		return 0, nil
	}
	defer c.writing.Unlock()
	return c.write(p, false)
}

func (c *Conn) write(p []byte, wait bool) (n int, err error) {
	for {
		batch := p[n:min(len(p), n+batchSize)]
		if ok, err := c.spool.reserve(len(batch), wait); !ok {
			return n, err
		}
		_, err = c.tls.Write(batch)
		if sendErr := c.spool.uncork(); err == nil {
			err = sendErr
		}
		if err != nil {
			return n, err
		}
		if n += len(batch); n == len(p) {
			return n, nil
		}
	}
}

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	c.spool.setDeadline(t)
	return c.SetReadDeadline(t)
}

// SetReadDeadline bounds present and future Reads.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.closing.Lock()
	defer c.closing.Unlock()
	if c.closed.Load() {
		return net.ErrClosed
	}
	return c.spool.SetReadDeadline(t)
}

// SetWriteDeadline bounds present and future Writes.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	c.spool.setDeadline(t)
	return nil
}

// Close wakes blocked calls and sends what was written. If the peer is not reading, it
// waits for closeWait (not at all past the write deadline) and goes on in the background,
// as a kernel does for a closed socket.
func (c *Conn) Close() error {
	c.closing.Lock()
	again := c.closed.Swap(true)
	c.closing.Unlock()
	if again {
		return nil
	}
	late := c.spool.shutDown()
	c.writing.Lock()
	_ = c.tls.CloseWrite() // fails only if the peer is gone
	c.writing.Unlock()
	if c.spool.drained(0) {
		return c.spool.Close()
	}

	_ = c.spool.SetReadDeadline(time.Unix(1, 0))
	poll.Poke(c.spool)
	go c.discard()
	if !late && c.spool.drained(closeWait) {
		return c.spool.Close()
	}
	go func() {
		c.spool.drained(closeLinger)
		_ = c.spool.Close()
	}()
	return nil
}

// discard empties the input of a closing connection. Otherwise two ends that close with
// full buffers would each wait for the other to read.
func (c *Conn) discard() {
	c.reading.Lock() // the last Read has seen the past deadline
	_ = c.spool.SetReadDeadline(time.Time{})
	c.reading.Unlock()
	p := make([]byte, 32<<10)
	for {
		if _, err := c.spool.Read(p); errors.Is(err, poll.ErrWouldBlock) {
			time.Sleep(10 * time.Millisecond) // still in a poller, so reads don't block
		} else if err != nil {
			return
		}
	}
}
