package secure

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

const (
	recordSize     = 16 << 10
	recordOverhead = 22
	// batchSize is the plaintext that goes into one socket write. Its records fit 128 KiB.
	batchSize = 7 * recordSize
	// spoolLimit stops a peer that asks for key updates and never reads the answers.
	spoolLimit = 1 << 20
)

var errSpoolFull = errors.New("the peer keeps asking for TLS replies that it does not read")

// A spool lies under TLS and takes every write at once, because a write that fails there,
// even by a deadline, ends the session. Writers are held back above TLS, by reserve.
type spool struct {
	net.Conn
	peeked  poll.Pushback
	drainFn func() // s.drain, made once so that starting it does not allocate

	mu       sync.Mutex // guards the rest
	changed  sync.Cond
	started  bool           // false during the handshake, whose writes go straight through
	corked   bool           // a batch is being gathered
	draining bool           // a goroutine is writing
	shut     bool           // no more application data
	queued   *buffer.Buffer // not yet handed to the socket or the goroutine
	deadline time.Time
	err      error
}

func newSpool(raw net.Conn) *spool {
	s := &spool{Conn: raw}
	s.changed.L = &s.mu
	s.drainFn = s.drain
	return s
}

func (s *spool) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = true
}

// NetConn returns the stream below.
func (s *spool) NetConn() net.Conn { return s.Conn }

func (s *spool) Read(p []byte) (int, error) {
	if n := s.peeked.Take(p); n > 0 {
		return n, nil
	}
	return s.Conn.Read(p)
}

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	if !s.started {
		s.mu.Unlock()
		return s.Conn.Write(p)
	}
	defer s.mu.Unlock()
	if s.err == nil && s.queued.Len() > spoolLimit {
		s.err = errSpoolFull
		s.changed.Broadcast()
	}
	if s.err != nil {
		return 0, s.err
	}
	if s.queued == nil {
		s.queued = buffer.Get(len(p))
	}
	_, _ = s.queued.Write(p)
	if !s.corked {
		s.flush()
	}
	return len(p), nil
}

// SetWriteDeadline ignores crypto/tls, which sets one around its closing alert.
func (s *spool) SetWriteDeadline(time.Time) error { return nil }

func (s *spool) setDeadline(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = t
	s.changed.Broadcast()
}

// reserve corks the spool for n bytes of plaintext, if it has room. One batch may queue
// behind the one being written, so that encryption overlaps the write; a caller that
// can't wait gets room only while the socket keeps up.
func (s *spool) reserve(n int, block bool) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.shut:
			return false, net.ErrClosed
		case s.err != nil:
			return false, s.err
		case block && wait.Passed(s.deadline):
			return false, os.ErrDeadlineExceeded
		case !block && s.draining:
			return false, nil
		case s.queued == nil || s.queued.Len()+n <= batchSize:
			if s.queued == nil {
				s.queued = buffer.Get(n + (n/recordSize+1)*recordOverhead)
			}
			s.corked = true
			return true, nil
		}
		wait.Until(&s.changed, s.deadline)
	}
}

// uncork sends what was gathered since reserve.
func (s *spool) uncork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = false
	s.flush()
	return s.err
}

// flush writes what the socket takes at once, and leaves the rest to a goroutine.
func (s *spool) flush() {
	if s.draining || s.queued == nil {
		return
	}
	if b := s.queued.B; s.err == nil && len(b) > 0 {
		var n int
		if n, s.err = poll.TryWrite(s.Conn, b); s.err == nil && n < len(b) {
			s.queued.B = b[n:]
			s.draining = true
			go s.drainFn()
			return
		}
	}
	s.queued.Release()
	s.queued = nil
}

func (s *spool) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queued.Len() > 0 && s.err == nil {
		b := s.queued
		s.queued = nil
		s.changed.Broadcast()
		s.mu.Unlock()
		_, err := s.Conn.Write(b.B)
		b.Release()
		s.mu.Lock()
		if err != nil {
			s.err = err
		}
	}
	s.draining = false
	s.changed.Broadcast()
}

// shutDown turns writers away, and reports whether the write deadline has passed.
func (s *spool) shutDown() (late bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shut = true
	s.changed.Broadcast()
	return wait.Passed(s.deadline)
}

// drained waits up to d for the goroutine to finish, and reports whether it has.
func (s *spool) drained(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for end := time.Now().Add(d); s.draining && !wait.Passed(end); {
		wait.Until(&s.changed, end)
	}
	return !s.draining
}
