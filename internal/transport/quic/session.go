// Package quic makes quic-go's streams behave as sockets do.
//
// The dialler opens every stream and sends a greeting byte, which the listener returns
// once the stream is queued for Accept. There is no half-close: an end that sees a FIN
// takes the remaining bytes out of quic-go, which would drop them with the connection,
// and answers with its own. A connection ends when its last stream has.
package quic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/internal/transport/secure"
)

const (
	// DefaultIdle is long because nodes have heartbeats, and a timeout of their own.
	DefaultIdle = 10 * time.Minute
	keepAlive   = 10 * time.Second // below the time in which a NAT forgets a flow

	maxStreams  = 8
	firstWindow = 1 << 20
	maxWindow   = 32 << 20
	// So large that streams which nobody reads can't starve another.
	connectionWindow = 2 * maxStreams * maxWindow

	// firstPacket is the least that QUIC allows, and fits an MTU of 1280. A connection then finds out what more fits.
	firstPacket = 1200

	greeting = 0x01
)

// Settings returns the configuration of a listener's connections.
func Settings(idle time.Duration) *quicgo.Config {
	return &quicgo.Config{
		HandshakeIdleTimeout:           secure.HandshakeTimeout / 2, // quic-go allows twice this in all
		MaxIdleTimeout:                 idle,
		KeepAlivePeriod:                min(keepAlive, idle/4),
		InitialStreamReceiveWindow:     firstWindow,
		MaxStreamReceiveWindow:         maxWindow,
		InitialConnectionReceiveWindow: connectionWindow,
		MaxConnectionReceiveWindow:     connectionWindow,
		MaxIncomingStreams:             maxStreams,
		MaxIncomingUniStreams:          -1,
		InitialPacketSize:              firstPacket,
	}
}

// users counts who needs a resource. Once it has fallen to zero it stays there.
type users struct {
	mu   sync.Mutex
	more int // than the first
}

func (u *users) add() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.more < 0 {
		return false
	}
	u.more++
	return true
}

func (u *users) remove() (last bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.more--
	return u.more == -1
}

// A session is a QUIC connection, used by its streams and at first by its maker.
type session struct {
	conn  *quicgo.Conn
	users users
	ended func()
}

// newSession calls ended once, when conn is over.
func newSession(conn *quicgo.Conn, ended func()) *session {
	s := &session{conn: conn, ended: sync.OnceFunc(ended)}
	context.AfterFunc(conn.Context(), s.ended)
	return s
}

func (s *session) release() {
	if s.users.remove() {
		_ = s.conn.CloseWithError(0, "")
		s.ended()
	}
}

// open returns a new stream once the listener has admitted it.
func (s *session) open(ctx context.Context) (*Stream, error) {
	if !s.users.add() {
		return nil, errReset
	}
	raw, err := s.conn.OpenStreamSync(ctx)
	if err == nil {
		if _, err = raw.Write([]byte{greeting}); err == nil {
			err = awaitGreeting(ctx, raw)
		}
		if err == nil {
			return newStream(s, raw), nil
		}
		reset(raw)
	}
	s.release()
	return nil, err
}

func awaitGreeting(ctx context.Context, raw *quicgo.Stream) error {
	stop := context.AfterFunc(ctx, func() { reset(raw) })
	var b [1]byte
	_, err := io.ReadFull(raw, b[:])
	switch {
	case !stop():
		return context.Cause(ctx)
	case err == nil && b[0] != greeting:
		return fmt.Errorf("%w: the peer speaks another protocol over QUIC", secure.ErrRefused)
	}
	return err
}

func reset(raw *quicgo.Stream) {
	raw.CancelRead(0)
	raw.CancelWrite(0)
}

var errReset = fmt.Errorf("the peer dropped the QUIC stream: %w", syscall.ECONNRESET)

// streamError gives quic-go's errors a socket's meaning. As they come, a lost peer matches
// net.ErrClosed, and a silent one passes for a deadline.
func streamError(err error) error {
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return os.ErrDeadlineExceeded
	case is[*quicgo.IdleTimeoutError](err):
		return errors.New("the peer was silent for QUIC's idle timeout")
	case is[*quicgo.StreamError](err), is[*quicgo.ApplicationError](err), is[*quicgo.StatelessResetError](err):
		return errReset
	}
	return errors.New("the QUIC connection failed: " + err.Error())
}

// alertNoProtocol is TLS's no_application_protocol as a QUIC error code.
const alertNoProtocol = 0x100 + 120

// openError says why a connection or a stream did not come about.
func openError(err error, secured bool) error {
	failure, ok := errors.AsType[*quicgo.TransportError](err)
	switch {
	case ok && failure.ErrorCode == alertNoProtocol && secured:
		return fmt.Errorf("%w: the peer has no secret/TLS and this end has, or it is another kind of program", secure.ErrRefused)
	case ok && failure.ErrorCode == alertNoProtocol:
		return fmt.Errorf("%w: the peer has a secret/TLS and this end has none, or it is another kind of program", secure.ErrRefused)
	case ok && failure.ErrorCode.IsCryptoError() && failure.Remote:
		return secure.Rejected(errors.New(failure.Error()))
	case ok && failure.ErrorCode.IsCryptoError():
		if causes := failure.Unwrap(); causes[len(causes)-1] != nil {
			return secure.Explain(causes[len(causes)-1]) // without net.ErrClosed
		}
		return streamError(err)
	case ok && failure.ErrorCode == quicgo.ConnectionRefused, is[*quicgo.StreamError](err), is[*quicgo.ApplicationError](err):
		return fmt.Errorf("the listener is closed or busy: %w", syscall.ECONNREFUSED)
	case is[*quicgo.IdleTimeoutError](err), is[*quicgo.HandshakeTimeoutError](err):
		return errNoAnswer
	case ok, is[*quicgo.StatelessResetError](err):
		return streamError(err)
	}
	return err
}

var errNoAnswer = fmt.Errorf("the peer did not finish the QUIC handshake (it may be frozen or busy, or UDP blocked): %w", context.DeadlineExceeded)

func is[E error](err error) bool {
	return errors.As(err, new(E))
}
