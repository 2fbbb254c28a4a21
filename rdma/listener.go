package rdma

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/verbs"
)

const (
	// backlog is the most connections that hold locked memory before their Accept.
	backlog = 64
	// kernelBacklog is the most requests that wait behind those.
	kernelBacklog = 1024
	// warnPeriod is the least time between lines in the log, so that strangers can't fill it.
	warnPeriod = time.Second
)

type listener struct {
	desc     connection.Description
	endpoint *verbs.Endpoint
	log      *slog.Logger
	spin     time.Duration
	places   chan struct{} // one for each connection, from its request to its Accept
	ready    chan *conn
	life     context.Context // its cause is Accept's error
	end      context.CancelCauseFunc
	tasks    sync.WaitGroup
	once     sync.Once
	quiet    atomic.Int64 // until when, on poll.Now's clock
}

func (transport) Listen(ctx context.Context, d connection.Description, cfg connection.Config) (connection.Listener, error) {
	ips, err := addresses(ctx, &d, cfg)
	if err != nil {
		return nil, err
	}
	e, err := tryEach(ips, d.Port, func(e *verbs.Endpoint, at netip.AddrPort) (*verbs.Endpoint, error) {
		switch err := e.Bind(at); {
		case errors.Is(err, syscall.ENODEV), errors.Is(err, syscall.EADDRNOTAVAIL):
			return nil, offDevice(at.Addr())
		case err != nil:
			return nil, err
		}
		return e, e.Listen(kernelBacklog)
	})
	if err != nil {
		return nil, err
	}
	d.Port = int(e.Local().Port())
	l := &listener{desc: d, endpoint: e, log: cfg.Logger, spin: cfg.Spin, places: make(chan struct{}, backlog), ready: make(chan *conn, backlog)}
	l.life, l.end = context.WithCancelCause(context.Background())
	l.tasks.Go(l.run)
	return l, nil
}

func (l *listener) Description() connection.Description { return l.desc }

func (l *listener) run() {
	for {
		select {
		case l.places <- struct{}{}:
		case <-l.life.Done():
			return
		}
		request, err := l.nextRequest()
		if err != nil {
			l.end(err)
			return
		}
		e, err := verbs.Adopt(request)
		if err != nil {
			l.refused("", err)
			continue
		}
		l.tasks.Go(func() {
			c, err := l.admit(e, request.Data)
			if err != nil {
				l.refused(e.Remote().String(), err)
				e.Close()
				return
			}
			l.ready <- c
		})
	}
}

func (l *listener) nextRequest() (verbs.Event, error) {
	for {
		event, err := l.endpoint.Next(0)
		if err != nil || event.Kind == verbs.ConnectRequest {
			return event, err
		}
		if event.Kind == verbs.DeviceRemoval {
			return event, errors.New("the RDMA device was removed")
		}
	}
}

func (l *listener) admit(e *verbs.Endpoint, data []byte) (*conn, error) {
	peer, err := parseHello(data)
	if err != nil {
		e.Reject(refusal(refusedHello))
		return nil, err
	}
	channel, err := newChannel(e, sizesOf(l.desc).agree(peer.sizes))
	if err != nil {
		e.Reject(refusal(refusedResources))
		return nil, err
	}
	channel.begin(peer, false)
	if _, err := expect(l.life, e, e.Accept(channel.offer.encode()), verbs.Established); err != nil {
		channel.queue.Close()
		return nil, err
	}
	d := l.desc
	d.Host, d.Port = e.Remote().Addr().String(), int(e.Remote().Port())
	return newConn(e, channel, d, l.spin), nil
}

// refused gives back the place of a request that came to nothing.
func (l *listener) refused(from string, err error) {
	<-l.places
	now, until := poll.Now(), l.quiet.Load()
	if l.life.Err() == nil && int64(now) >= until && l.quiet.CompareAndSwap(until, int64(now+warnPeriod)) {
		l.log.Warn("refused a connection", "address", l.desc.String(), "from", from, "error", err)
	}
}

func (l *listener) Accept(ctx context.Context) (connection.Connection, error) {
	if l.life.Err() == nil && ctx.Err() == nil {
		select {
		case c := <-l.ready:
			<-l.places
			return c, nil
		case <-l.life.Done():
		case <-ctx.Done():
		}
	}
	err := context.Cause(l.life)
	if err == nil {
		err = ctx.Err()
	}
	return nil, fmt.Errorf("accept on %s: %w", l.desc, err)
}

func (l *listener) Close() error {
	l.once.Do(func() {
		l.end(net.ErrClosed)
		l.endpoint.Interrupt()
		l.tasks.Wait()
		l.endpoint.Close()
		defer l.tasks.Wait()
		for {
			select {
			case c := <-l.ready:
				l.tasks.Go(func() { _ = c.Close() })
			default:
				return
			}
		}
	})
	return nil
}
