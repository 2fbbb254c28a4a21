package connection

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/internal/transport/secure"
)

const (
	maxHandshakes = 256
	// handshakeGrace is how long a handshake is safe from a newer one that needs its place.
	handshakeGrace = 500 * time.Millisecond
)

var errCrowdedOut = errors.New("too many handshakes were under way, and its own was the oldest")

// secureListener runs handshakes side by side, and lets Accept see only those that succeed.
type secureListener struct {
	acceptQueue
	inner  Listener
	config *tls.Config
	warner warner
	tasks  sync.WaitGroup
	slots  chan struct{} // one for each handshake, until it fails or finds room in the queue
	once   sync.Once

	mu      sync.Mutex
	pending []*handshake // oldest first; guarded by mu
}

type handshake struct {
	began  time.Time
	cancel context.CancelCauseFunc
}

func newSecureListener(inner Listener, config *tls.Config, log *slog.Logger) *secureListener {
	l := &secureListener{
		acceptQueue: newAcceptQueue(inner.Description(), backlog),
		inner:       inner,
		config:      config,
		warner:      warner{log: log},
		slots:       make(chan struct{}, maxHandshakes),
	}
	l.tasks.Go(l.run)
	return l
}

func (l *secureListener) run() {
	for {
		raw, err := l.inner.Accept(l.life)
		if err != nil {
			l.end(err)
			return
		}
		if !l.takeSlot() {
			_ = raw.Close()
			return
		}
		ctx, cancel := context.WithCancelCause(l.life)
		h := &handshake{began: time.Now(), cancel: cancel}
		l.mu.Lock()
		l.pending = append(l.pending, h)
		l.mu.Unlock()
		l.tasks.Go(func() { l.admit(ctx, h, raw) })
	}
}

// takeSlot waits for room, and makes some if silent clients hold it all.
func (l *secureListener) takeSlot() bool {
	for {
		select {
		case l.slots <- struct{}{}:
			return true
		default:
		}
		select {
		case l.slots <- struct{}{}:
			return true
		case <-time.After(l.evict()):
		case <-l.life.Done():
			return false
		}
	}
}

// evict ends the oldest handshake if its grace is over, and returns when to look again.
func (l *secureListener) evict() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > 0 {
		if left := handshakeGrace - time.Since(l.pending[0].began); left > 0 {
			return left
		}
		l.pending[0].cancel(errCrowdedOut)
	}
	return handshakeGrace
}

func (l *secureListener) admit(ctx context.Context, h *handshake, raw Connection) {
	defer func() { <-l.slots }()
	defer h.cancel(nil)
	c, err := secure.Server(ctx, raw, l.config)
	l.mu.Lock()
	l.pending = slices.DeleteFunc(l.pending, func(p *handshake) bool { return p == h })
	l.mu.Unlock()
	switch {
	case err == nil:
		l.offer(newConn(c, raw.Description()))
	case l.life.Err() != nil, errors.Is(err, secure.ErrNoHello):
	default:
		if errors.Is(err, context.Canceled) {
			err = context.Cause(ctx)
		}
		l.warner.warn("refused a connection", "address", l.desc.String(), "from", raw.Description().String(), "error", err)
	}
}

func (l *secureListener) Close() (err error) {
	l.once.Do(func() {
		l.end(net.ErrClosed)
		err = l.inner.Close()
		l.tasks.Wait()
		l.closeQueued()
	})
	return err
}
