package rdma

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/verbs"
	"github.com/collage/collage/internal/wait"
)

const (
	resolveTimeout = 5 * time.Second
	// eventTimeout bounds each step of making a connection.
	eventTimeout = 20 * time.Second
)

func (transport) Dial(ctx context.Context, d connection.Description, cfg connection.Config) (connection.Connection, error) {
	ips, err := addresses(ctx, &d, cfg)
	if err != nil {
		return nil, err
	}
	c, winner, errs := wait.Race[connection.Connection]{
		Tries:   len(ips),
		Try:     func(ctx context.Context, i int) (connection.Connection, error) { return dial(ctx, ips[i], d, cfg) },
		Discard: func(c connection.Connection) { _ = c.Close() },
	}.Run(ctx)
	if winner >= 0 {
		return c, nil
	}
	// An address that is on no device says least.
	return nil, errs[max(0, slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, errors.ErrUnsupported) }))]
}

func dial(ctx context.Context, ip netip.Addr, d connection.Description, cfg connection.Config) (connection.Connection, error) {
	// Some drivers block in rdma_connect and rdma_destroy_id, where ctx can't reach them.
	var c *conn
	done := make(chan error)
	go func() {
		var err error
		c, err = tryEach([]netip.Addr{ip}, d.Port, func(e *verbs.Endpoint, to netip.AddrPort) (*conn, error) {
			l, err := connect(ctx, e, to, sizesOf(d))
			if err != nil {
				return nil, err
			}
			return newConn(e, l, d, cfg.Spin), nil
		})
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				_ = c.Close()
			}
		}
	}()
	select {
	case err := <-done:
		if err == nil {
			return c, nil
		}
		if ctx.Err() == nil {
			return nil, err
		}
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}

func connect(ctx context.Context, e *verbs.Endpoint, to netip.AddrPort, s sizes) (*channel, error) {
	if err := resolve(ctx, e, to); err != nil {
		return nil, err
	}
	l, err := newChannel(e, s)
	if err != nil {
		return nil, err
	}
	var peer hello
	event, err := expect(ctx, e, e.Connect(l.offer.encode()), verbs.Established)
	if err == nil {
		peer, err = parseHello(event.Data)
	}
	if err != nil {
		l.queue.Close()
		return nil, err
	}
	l.begin(peer, true)
	return l, nil
}

func resolve(ctx context.Context, e *verbs.Endpoint, to netip.AddrPort) error {
	if to.Addr().IsUnspecified() {
		return offDevice(to.Addr())
	}
	_, err := expect(ctx, e, e.ResolveAddr(to, resolveTimeout), verbs.AddrResolved)
	if errors.Is(err, syscall.ENODEV) {
		return offDevice(to.Addr())
	}
	if err == nil {
		_, err = expect(ctx, e, e.ResolveRoute(resolveTimeout), verbs.RouteResolved)
	}
	if err != nil {
		return fmt.Errorf("no RDMA route to %s (check the address and `rdma link`): %w", to.Addr(), err)
	}
	return nil
}

// expect waits for the outcome of a call to e that returned started.
func expect(ctx context.Context, e *verbs.Endpoint, started error, want verbs.EventKind) (verbs.Event, error) {
	if errors.Is(started, syscall.ECONNREFUSED) { // soft iWARP knows at once
		started = fmt.Errorf("%s: %w", explainRefusal(nil), syscall.ECONNREFUSED)
	}
	if started != nil {
		return verbs.Event{}, started
	}
	stop := context.AfterFunc(ctx, e.Interrupt)
	event, err := e.Next(eventTimeout)
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, syscall.EACCES):
		err = fmt.Errorf("%w: RDMA does not work after setuid, so start the program as its user", err)
	case err != nil:
		err = fmt.Errorf("no answer from the RDMA connection manager: %w", err)
	case event.Kind == verbs.Rejected:
		err = fmt.Errorf("%s: %w", explainRefusal(event.Data), syscall.ECONNREFUSED)
	case event.Kind == verbs.Unreachable:
		err = fmt.Errorf("the peer's RDMA device does not answer: %w", event.Err())
	case event.Kind != want:
		err = event.Err()
	}
	return event, err
}
