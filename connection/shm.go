package connection

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/shm"
)

const (
	shmRing = 1 << 20
	// shmPending bounds the clients that have connected, and whose memory is not yet taken or accepted.
	shmPending = 64
)

// An address's name is that of an abstract unix socket, which leaves no file.
type shmTransport struct{}

func shmSocket(d Description) (string, error) {
	if !shm.Available {
		return "", fmt.Errorf("shared memory needs Linux: %w", errors.ErrUnsupported)
	}
	name := "@collage/" + d.Path
	return name, checkSocketPath(name)
}

func (shmTransport) Dial(ctx context.Context, d Description, _ Config) (Connection, error) {
	name, err := shmSocket(d)
	if err != nil {
		return nil, err
	}
	socket, err := dialUnix(ctx, name)
	if err != nil {
		return nil, err
	}
	c, err := shm.Offer(socket.(*net.UnixConn), nil, shmRing, false)
	if err != nil {
		return nil, err
	}
	return newConn(c, d), nil
}

func (shmTransport) Listen(ctx context.Context, d Description, cfg Config) (Listener, error) {
	if d.Path == "" {
		d.Path = rand.Text()
	}
	name, err := shmSocket(d)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "unix", name)
	if err != nil {
		return nil, cause(ctx, err)
	}
	l := &shmListener{acceptQueue: newAcceptQueue(d, 0), socket: socket.(*net.UnixListener)}
	l.tasks.Go(func() { l.run(&warner{log: cfg.Logger}) })
	return l, nil
}

type shmListener struct {
	acceptQueue
	socket *net.UnixListener
	tasks  sync.WaitGroup
}

func (l *shmListener) run(w *warner) {
	for places := make(chan struct{}, shmPending); ; {
		places <- struct{}{}
		socket := l.acceptFrom(l.socket, w)
		if socket == nil {
			return
		}
		l.tasks.Go(func() {
			defer func() { <-places }()
			_ = socket.SetDeadline(time.Now().Add(secure.HandshakeTimeout))
			stop := context.AfterFunc(l.life, func() { _ = socket.Close() })
			c, err := shm.Take(socket.(*net.UnixConn), nil)
			if stop(); err == nil {
				l.offer(newConn(c, l.desc))
			} else if l.life.Err() == nil {
				w.warn("refused a connection", "address", l.desc.String(), "error", err)
			}
		})
	}
}

func (l *shmListener) Close() error {
	l.end(net.ErrClosed)
	_ = l.socket.Close() // it may be closed already
	l.tasks.Wait()
	return nil
}
