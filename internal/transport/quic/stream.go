package quic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/wait"
)

const (
	closeWait   = 2 * time.Second  // Close waits this long for the peer to have every byte,
	closeLinger = 10 * time.Second // and they get this long in all

	// copyLimit is the largest write that is copied, so as not to wait for the packet loop.
	copyLimit = 16 << 10
)

var (
	past        = time.Unix(1, 0)
	errPeerGone = fmt.Errorf("the peer has closed the stream: %w", syscall.EPIPE)
)

// Stream is a net.Conn. It counts a byte as written only once the peer's window has room
// for it, so a FIN gets through also to a peer that is not reading.
type Stream struct {
	session *session
	raw     *quicgo.Stream
	done    chan struct{} // closed when the stream has left its session

	reading sync.Mutex // held to read from raw
	writing sync.Mutex // held to write to raw, or close it

	mu            sync.Mutex // guards the rest, and raw's deadlines
	changed       sync.Cond
	closed        bool // by this end
	ending        bool // by either end: raw belongs to finish
	readDeadline  time.Time
	writeDeadline time.Time
	rest          bytes.Buffer // what finish has read, at most a window
	restErr       error        // follows rest
}

// newStream takes over one use of the session.
func newStream(session *session, raw *quicgo.Stream) *Stream {
	s := &Stream{session: session, raw: raw, done: make(chan struct{})}
	s.changed.L = &s.mu
	raw.SetReceiveFinalSizeCallback(func(int64) {
		go func() { // the caller is the packet loop
			s.mu.Lock()
			defer s.mu.Unlock()
			s.end()
		}()
	})
	return s
}

// Sibling opens another stream on the connection of a dialled one.
func (s *Stream) Sibling(ctx context.Context) (*Stream, error) {
	if err := errors.Join(ctx.Err(), s.writable(false)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, secure.HandshakeTimeout)
	defer cancel()
	sibling, err := s.session.open(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the peer did not admit the stream (a connection carries at most %d): %w", maxStreams, err)
	}
	return sibling, openError(err, false)
}

// LocalAddr is that of the UDP socket.
func (s *Stream) LocalAddr() net.Addr { return s.session.conn.LocalAddr() }

// RemoteAddr is the same for all siblings.
func (s *Stream) RemoteAddr() net.Addr { return s.session.conn.RemoteAddr() }

func (s *Stream) Read(p []byte) (int, error) {
	if !s.isEnding() {
		n, err := s.readRaw(p)
		if n > 0 {
			return n, nil // an error comes again
		}
		if !s.isEnding() {
			return 0, streamError(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case wait.Passed(s.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case s.rest.Len() > 0 || len(p) == 0:
			return s.rest.Read(p)
		case s.restErr != nil:
			s.rest = bytes.Buffer{}
			return 0, s.restErr
		}
		wait.Until(&s.changed, s.readDeadline)
	}
}

func (s *Stream) readRaw(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.isEnding() {
		return 0, nil
	}
	return s.raw.Read(p)
}

func (s *Stream) isEnding() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ending
}

// Write sends p. The bytes that it counts are on their way, also when it fails by a deadline.
func (s *Stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writable(true); err != nil {
		return 0, err
	}
	if len(p) <= copyLimit && s.raw.TryWriteAll(p) == nil {
		return len(p), nil
	}
	// Without a limiter, quic-go would take one packet more than the window has room for.
	n, err := s.raw.WriteWithLimit(p, func(allowed int) int { return allowed })
	return n, s.writeError(err)
}

// TryWrite sends the start of p if it can without blocking, whatever the deadline.
func (s *Stream) TryWrite(p []byte) (int, error) {
	if !s.writing.TryLock() {
		return 0, nil
	}
	defer s.writing.Unlock()
	if err := s.writable(false); err != nil {
		return 0, err
	}
	for n := 0; ; {
		part := p[n:min(len(p), n+copyLimit)]
		if err := s.raw.TryWriteAll(part); errors.Is(err, quicgo.ErrWouldBlock) {
			return n, nil
		} else if err != nil {
			return n, s.writeError(err)
		}
		if n += len(part); n == len(p) {
			return n, nil
		}
	}
}

func (s *Stream) writable(byDeadline bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return net.ErrClosed
	case s.ending:
		return errPeerGone
	case byDeadline && wait.Passed(s.writeDeadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (s *Stream) writeError(err error) error {
	if err == nil {
		return nil
	}
	if ended := s.writable(false); ended != nil {
		return ended
	}
	return streamError(err)
}

// SetDeadline sets both deadlines.
func (s *Stream) SetDeadline(t time.Time) error {
	if err := s.SetReadDeadline(t); err != nil {
		return err
	}
	return s.SetWriteDeadline(t)
}

// SetReadDeadline bounds present and future Reads.
func (s *Stream) SetReadDeadline(t time.Time) error {
	return s.setDeadline(&s.readDeadline, s.raw.SetReadDeadline, t)
}

// SetWriteDeadline bounds present and future Writes.
func (s *Stream) SetWriteDeadline(t time.Time) error {
	return s.setDeadline(&s.writeDeadline, s.raw.SetWriteDeadline, t)
}

func (s *Stream) setDeadline(field *time.Time, setRaw func(time.Time) error, t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	*field = t
	if s.ending {
		s.changed.Broadcast()
		return nil
	}
	return setRaw(t)
}

// Close wakes blocked calls, and waits up to closeWait (not at all past the write
// deadline) for the peer to have what was written. Sending goes on in the background.
func (s *Stream) Close() error {
	s.mu.Lock()
	again, late := s.closed, wait.Passed(s.writeDeadline)
	s.closed, s.rest = true, bytes.Buffer{}
	s.end()
	s.changed.Broadcast()
	s.mu.Unlock()
	if again {
		return nil
	}
	go func() {
		s.sendFIN()
		if !s.finished(closeLinger) {
			reset(s.raw)
		}
	}()
	if !late {
		s.finished(closeWait)
	}
	return nil
}

// abort drops a stream that nobody has used.
func (s *Stream) abort() {
	reset(s.raw)
	_ = s.Close()
}

func (s *Stream) finished(within time.Duration) bool {
	select {
	case <-s.done:
		return true
	case <-time.After(within):
		return false
	}
}

// end takes raw away from Read and Write. mu is held.
func (s *Stream) end() {
	if !s.ending {
		s.ending = true
		_ = s.raw.SetDeadline(past)
		go s.finish()
	}
}

// finish reads up to the peer's FIN, which says that it needs no more from this end.
func (s *Stream) finish() {
	s.reading.Lock() // the last Read has seen the past deadline
	_ = s.raw.SetReadDeadline(time.Time{})
	s.reading.Unlock()

	p := make([]byte, 32<<10)
	var err error
	for err == nil {
		var n int
		n, err = s.raw.Read(p)
		s.mu.Lock()
		if !s.closed {
			s.rest.Write(p[:n])
		}
		s.restErr = streamError(err)
		s.changed.Broadcast()
		s.mu.Unlock()
	}
	if errors.Is(err, io.EOF) {
		s.sendFIN()
	} else {
		reset(s.raw)
	}
	s.session.release()
	close(s.done)
}

func (s *Stream) sendFIN() {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.raw.Close() // fails only after a reset
}
