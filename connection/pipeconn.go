package connection

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/collage/collage/internal/wait"
)

// pipeCapacity is how much a pipe holds in each direction before Write waits.
const pipeCapacity = 256 << 10

// A flow is one direction of a pipe.
type flow struct {
	writing sync.Mutex // keeps each Write in one piece

	mu             sync.Mutex // guards the rest
	changed        sync.Cond
	data           bytes.Buffer
	reader, writer flowEnd
}

type flowEnd struct {
	closed   bool
	deadline time.Time
}

func (e *flowEnd) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case wait.Passed(e.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (f *flow) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	f.changed.Broadcast()
}

func (f *flow) read(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		switch err := f.reader.err(); {
		case err != nil:
			return 0, err
		case f.data.Len() > 0 || len(p) == 0:
			f.changed.Broadcast()
			return f.data.Read(p)
		case f.writer.closed:
			return 0, io.EOF
		}
		wait.Until(&f.changed, f.reader.deadline)
	}
}

func (f *flow) write(p []byte, block bool) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		if err := f.writer.err(); err != nil && (block || f.writer.closed) {
			return n, err
		}
		if f.reader.closed {
			return n, io.ErrClosedPipe
		}
		if room := min(len(p)-n, pipeCapacity-f.data.Len()); room > 0 {
			f.data.Write(p[n : n+room])
			f.changed.Broadcast()
			n += room
		}
		if n == len(p) || !block {
			return n, nil
		}
		wait.Until(&f.changed, f.writer.deadline)
	}
}

// pipeConn is one end of a pipe. Unlike net.Pipe it buffers, as a socket does.
type pipeConn struct {
	in, out *flow
	addr    pipeAddr
}

func newPipe(name string) (a, b *pipeConn) {
	ab, ba := new(flow), new(flow)
	ab.changed.L, ba.changed.L = &ab.mu, &ba.mu
	return &pipeConn{ba, ab, pipeAddr(name)}, &pipeConn{ab, ba, pipeAddr(name)}
}

func (c *pipeConn) Read(p []byte) (int, error) { return c.in.read(p) }

func (c *pipeConn) Write(p []byte) (int, error) {
	c.out.writing.Lock()
	defer c.out.writing.Unlock()
	return c.out.write(p, true)
}

// TryWrite takes as much of p as there is room for, whatever the deadline.
func (c *pipeConn) TryWrite(p []byte) (int, error) {
	if !c.out.writing.TryLock() {
		return 0, nil
	}
	defer c.out.writing.Unlock()
	return c.out.write(p, false)
}

func (c *pipeConn) Close() error {
	c.in.change(func() { c.in.reader.closed, c.in.data = true, bytes.Buffer{} })
	c.out.change(func() { c.out.writer.closed = true })
	return nil
}

func (c *pipeConn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *pipeConn) SetReadDeadline(t time.Time) error {
	c.in.change(func() { c.in.reader.deadline = t })
	return nil
}

func (c *pipeConn) SetWriteDeadline(t time.Time) error {
	c.out.change(func() { c.out.writer.deadline = t })
	return nil
}

func (c *pipeConn) LocalAddr() net.Addr  { return c.addr }
func (c *pipeConn) RemoteAddr() net.Addr { return c.addr }

type pipeAddr string

func (pipeAddr) Network() string  { return "pipe" }
func (a pipeAddr) String() string { return string(a) }
