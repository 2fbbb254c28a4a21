package connection

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// pipeTransport connects goroutines of this process through memory.
type pipeTransport struct {
	mu        sync.Mutex // guards the rest, and sending to the listeners' queues
	listeners map[string]*pipeListener
	unnamed   int
}

type pipeListener struct {
	acceptQueue
	transport *pipeTransport
}

func (t *pipeTransport) Listen(_ context.Context, d Description, _ Config) (Listener, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for d.Path == "" {
		t.unnamed++
		if name := "pipe-" + strconv.Itoa(t.unnamed); t.listeners[name] == nil {
			d.Path = name
		}
	}
	if t.listeners[d.Path] != nil {
		return nil, syscall.EADDRINUSE
	}
	l := &pipeListener{acceptQueue: newAcceptQueue(d, backlog), transport: t}
	t.listeners[d.Path] = l
	return l, nil
}

func (t *pipeTransport) Dial(_ context.Context, d Description, _ Config) (Connection, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.listeners[d.Path]
	if l == nil {
		return nil, fmt.Errorf("nothing in this process listens there: %w", syscall.ECONNREFUSED)
	}
	near, far := newPipe(d.Path)
	select {
	case l.ready <- newConn(far, l.desc):
		return newConn(near, d), nil
	default:
		return nil, fmt.Errorf("%d connections are waiting to be accepted: %w", backlog, syscall.ECONNREFUSED)
	}
}

func (l *pipeListener) Close() error {
	t := l.transport
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listeners[l.desc.Path] == l {
		delete(t.listeners, l.desc.Path)
		l.end(net.ErrClosed)
		l.closeQueued()
	}
	return nil
}
