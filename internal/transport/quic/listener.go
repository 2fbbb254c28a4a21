package quic

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/internal/transport/secure"
)

const (
	// maxPending bounds the connections whose first stream is not yet queued.
	maxPending = 256
	// From retryFrom of them on, a client must first show that its address is not forged.
	retryFrom = 32
	backlog   = 1024
)

var pendingBound int32 = maxPending // a test lowers it

var errCrowded = errors.New("too many handshakes are under way")

// Listener takes the streams of all connections to one socket.
type Listener struct {
	port    *port
	inner   *quicgo.Listener
	secured bool
	refused func(from net.Addr, why error)

	mostPending int32

	pending atomic.Int32
	life    context.Context
	end     context.CancelFunc
	once    sync.Once

	queueing sync.Mutex    // orders sending to ready and Close
	places   chan struct{} // one for each stream in ready
	ready    chan *Stream
}

// settleKey finds, in a connection's context, the func that ends its time as a pending one.
type settleKey struct{}

// Listen binds address by bind. refused hears of clients that fail to connect.
func Listen(ctx context.Context, bind *net.ListenConfig, address string, config *tls.Config, idle time.Duration, refused func(net.Addr, error)) (*Listener, error) {
	p, err := openPort(ctx, bind, address)
	if err != nil {
		return nil, err
	}
	l := &Listener{
		port:    p,
		secured: !secure.IsAnonymous(config),
		refused: refused,
		places:  make(chan struct{}, backlog),
		ready:   make(chan *Stream, backlog),

		mostPending: pendingBound,
	}
	l.life, l.end = context.WithCancel(context.Background())
	p.listener.Store(l)
	if l.inner, err = p.transport.Listen(config, Settings(idle)); err != nil {
		l.end()
		p.vacate()
		return nil, err
	}
	go l.run()
	return l, nil
}

// Port is the one that was bound.
func (l *Listener) Port() int { return l.port.address().Port }

// begin decides whether a handshake may start.
func (l *Listener) begin(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
	if l.life.Err() != nil {
		return nil, net.ErrClosed
	}
	if l.pending.Add(1) > l.mostPending {
		l.pending.Add(-1)
		l.refused(client.RemoteAddr, errCrowded)
		return nil, errCrowded
	}
	var once sync.Once
	settle := func(err error) {
		once.Do(func() {
			l.pending.Add(-1)
			if err != nil && l.life.Err() == nil && !hungUp(err) {
				l.refused(client.RemoteAddr, openError(err, l.secured))
			}
		})
	}
	context.AfterFunc(ctx, func() { settle(context.Cause(ctx)) })
	return context.WithValue(ctx, settleKey{}, settle), nil
}

// hungUp reports whether a client merely lost interest.
func hungUp(err error) bool {
	failure, ok := errors.AsType[*quicgo.TransportError](err)
	return ok && failure.ErrorCode == quicgo.ApplicationErrorErrorCode ||
		is[*quicgo.ApplicationError](err) || is[*quicgo.StreamError](err) ||
		is[*quicgo.IdleTimeoutError](err) || errors.Is(err, context.Canceled)
}

// run goes on after Close, so that diallers are refused and need not time out.
func (l *Listener) run() {
	for {
		conn, err := l.inner.Accept(context.Background())
		if err != nil {
			return
		}
		if l.port.users.add() {
			go l.serve(newSession(conn, l.port.release))
		} else {
			_ = conn.CloseWithError(0, "")
		}
	}
}

func (l *Listener) serve(s *session) {
	ctx, cancel := context.WithTimeout(l.life, secure.HandshakeTimeout)
	raw, err := s.conn.AcceptStream(ctx)
	cancel()
	if err == nil {
		err = l.admit(s, raw)
	}
	s.conn.Context().Value(settleKey{}).(func(error))(err)
	s.release() // which ends a connection that has no stream
	for {
		if raw, err = s.conn.AcceptStream(context.Background()); err != nil {
			return
		}
		_ = l.admit(s, raw) // the dialler sees the reset
	}
}

// admit queues raw for Accept and tells the dialler so, or resets it.
func (l *Listener) admit(s *session, raw *quicgo.Stream) (err error) {
	defer func() {
		if err != nil {
			reset(raw)
		}
	}()
	ctx, cancel := context.WithTimeout(l.life, secure.HandshakeTimeout)
	defer cancel()
	if err := awaitGreeting(ctx, raw); err != nil {
		return err
	}
	select {
	case l.places <- struct{}{}:
	case <-ctx.Done():
		return errors.New("too many connections are waiting to be accepted")
	}
	l.queueing.Lock()
	defer l.queueing.Unlock()
	if err = l.life.Err(); err == nil {
		err = raw.TryWriteAll([]byte{greeting})
	}
	if err == nil && !s.users.add() {
		err = net.ErrClosed
	}
	if err != nil {
		<-l.places
		return err
	}
	l.ready <- newStream(s, raw)
	return nil
}

// Accept returns the next stream.
func (l *Listener) Accept(ctx context.Context) (*Stream, error) {
	if l.life.Err() == nil && ctx.Err() == nil {
		select {
		case s := <-l.ready:
			<-l.places
			return s, nil
		case <-l.life.Done():
		case <-ctx.Done():
		}
	}
	if l.life.Err() != nil {
		return nil, net.ErrClosed
	}
	return nil, ctx.Err()
}

// Close drops the streams that were not accepted. The socket stays until the others end.
func (l *Listener) Close() error {
	l.once.Do(func() {
		l.queueing.Lock()
		l.end()
		l.queueing.Unlock()
		for {
			select {
			case s := <-l.ready:
				s.abort()
			default:
				l.port.vacate()
				return
			}
		}
	})
	return nil
}

// stopRefusing ends run.
func (l *Listener) stopRefusing() {
	if l.inner != nil {
		_ = l.inner.Close()
	}
}
