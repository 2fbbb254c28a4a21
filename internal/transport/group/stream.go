package group

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/rsp"
	"github.com/collage/collage/internal/wait"
)

var errReadOnly = fmt.Errorf("a member's stream is only for reading, so write to the group: %w", errors.ErrUnsupported)

// A Stream is what another member writes.
type Stream struct {
	poll.Pushback
	g        *Group
	in       *rsp.Stream // guarded by g.mu
	ready    chan struct{}
	reading  sync.Mutex // ready wakes one Read, so only one waits for it
	deadline deadline
	closed   atomic.Bool
}

// Tag is the writer's.
func (s *Stream) Tag() uuid.UUID { return s.in.Tag() }

// Name is the writer's.
func (s *Stream) Name() string { return s.in.Name() }

// Read returns io.EOF after the last byte of a writer that left. If bytes are lost, the
// error comes after those before the gap, and matches ErrEvicted or ErrWriterLost.
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, s.g.named("read", err)
}

func (s *Stream) read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for {
		switch {
		case s.closed.Load():
			return 0, net.ErrClosed
		case s.deadline.expired():
			return 0, os.ErrDeadlineExceeded
		}
		if n := s.Take(p); n > 0 || len(p) == 0 {
			return n, nil
		}
		if n, err := s.take(p); n > 0 || err != nil {
			return n, err
		}
		select {
		case <-s.ready:
		case <-s.deadline.passed():
		case <-s.g.closing:
		}
	}
}

func (s *Stream) take(p []byte) (int, error) {
	g := s.g
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.member.Deadline()
	n, err := s.in.Read(poll.Now(), p[:min(len(p), chunk)])
	if n == 0 && err == nil {
		return 0, g.cause
	}
	if g.cause == nil && g.member.Deadline() < before {
		g.work(receiverBatches)
	}
	return n, err
}

// Close stops reading this writer, which no longer waits for this member.
func (s *Stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	wait.Signal(s.ready)
	s.deadline.set(time.Time{})
	g := s.g
	g.mu.Lock()
	defer g.mu.Unlock()
	s.in.Close(poll.Now())
	delete(g.streams, s.in)
	g.work(receiverBatches)
	return nil
}

// Write fails: a member writes to the whole group.
func (s *Stream) Write([]byte) (int, error) { return 0, errReadOnly }

// Description is the group's.
func (s *Stream) Description() connection.Description { return s.g.Description() }

// LocalAddr is this member's name.
func (s *Stream) LocalAddr() net.Addr { return address(s.g.cfg.Name) }

// RemoteAddr is the writer's name.
func (s *Stream) RemoteAddr() net.Addr { return address(s.Name()) }

// SetDeadline is SetReadDeadline.
func (s *Stream) SetDeadline(t time.Time) error { return s.SetReadDeadline(t) }

// SetReadDeadline bounds Read, also one that is blocked.
func (s *Stream) SetReadDeadline(t time.Time) error {
	if s.closed.Load() {
		return net.ErrClosed
	}
	s.deadline.set(t)
	return nil
}

// SetWriteDeadline does nothing, as Write never blocks.
func (s *Stream) SetWriteDeadline(time.Time) error { return nil }

// An address is a member's name, or the group's URL.
type address string

func (address) Network() string  { return "rsp" }
func (a address) String() string { return string(a) }
