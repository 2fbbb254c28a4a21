package connection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/collage/collage/internal/transport/poll"
)

// backlog is the most connections that wait for Accept outside the kernel.
const backlog = 1024

// acceptQueue is the Accept side of every listener.
type acceptQueue struct {
	desc  Description
	ready chan Connection
	life  context.Context // its cause is Accept's error
	end   context.CancelCauseFunc
}

func newAcceptQueue(d Description, size int) acceptQueue {
	life, end := context.WithCancelCause(context.Background())
	return acceptQueue{desc: d, ready: make(chan Connection, size), life: life, end: end}
}

func (q *acceptQueue) Description() Description { return q.desc }

func (q *acceptQueue) Accept(ctx context.Context) (Connection, error) {
	if q.life.Err() == nil && ctx.Err() == nil {
		select {
		case c := <-q.ready:
			return c, nil
		case <-q.life.Done():
		case <-ctx.Done():
		}
	}
	err := context.Cause(q.life)
	if err == nil {
		err = ctx.Err()
	}
	return nil, fmt.Errorf("accept on %s: %w", q.desc, err)
}

// offer hands c to Accept, or closes it if the listener ends first.
func (q *acceptQueue) offer(c Connection) {
	select {
	case q.ready <- c:
	case <-q.life.Done():
		_ = c.Close()
	}
}

// closeQueued closes what Accept has not taken. Nothing may be offered any more.
func (q *acceptQueue) closeQueued() {
	for {
		select {
		case c := <-q.ready:
			_ = c.Close()
		default:
			return
		}
	}
}

// socketListener gives a net.Listener an Accept that takes a context.
// The kernel holds its backlog.
type socketListener struct {
	acceptQueue
	socket net.Listener
	loop   sync.WaitGroup
	once   sync.Once
}

func newSocketListener(socket net.Listener, d Description, log *slog.Logger) *socketListener {
	l := &socketListener{acceptQueue: newAcceptQueue(d, 0), socket: socket}
	l.loop.Go(func() { l.run(&warner{log: log}) })
	return l
}

// acceptFrom returns nil once socket is closed.
func (q *acceptQueue) acceptFrom(socket net.Listener, w *warner) net.Conn {
	for {
		c, err := socket.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return c
		}
		// Such as running out of descriptors, which passes.
		w.warn("cannot accept a connection", "address", q.desc.String(), "error", err)
		select {
		case <-time.After(50 * time.Millisecond):
		case <-q.life.Done():
		}
	}
}

func (l *socketListener) run(w *warner) {
	for c := l.acceptFrom(l.socket, w); c != nil; c = l.acceptFrom(l.socket, w) {
		d := l.desc
		if a, ok := c.RemoteAddr().(*net.TCPAddr); ok {
			d.Host, d.Port = a.AddrPort().Addr().Unmap().String(), a.Port
		}
		l.offer(newConn(poll.Adopt(c), d))
	}
}

func (l *socketListener) Close() (err error) {
	l.once.Do(func() {
		l.end(net.ErrClosed)
		err = l.socket.Close()
		l.loop.Wait()
	})
	return err
}

const (
	warnBurst  = 5
	warnPeriod = 10 * time.Second
)

// A warner logs at most warnBurst lines in each warnPeriod, so strangers can't fill a log.
type warner struct {
	log *slog.Logger

	mu      sync.Mutex // guards the rest
	since   time.Time
	lines   int
	skipped int
}

func (w *warner) warn(message string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.since) >= warnPeriod {
		w.since, w.lines = time.Now(), 0
	}
	if w.lines == warnBurst {
		w.skipped++
		return
	}
	if w.skipped > 0 {
		args = append(args, "suppressed", w.skipped)
	}
	w.lines, w.skipped = w.lines+1, 0
	w.log.Warn(message, args...)
}
