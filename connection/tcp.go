package connection

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
)

type tcpTransport struct{}

func (tcpTransport) Dial(ctx context.Context, d Description, cfg Config) (Connection, error) {
	if err := d.hostFromInterface(); err != nil {
		return nil, err
	}
	return dialHost(ctx, d, cfg, func(ctx context.Context, to netip.AddrPort) (Connection, error) {
		c, err := (&net.Dialer{Control: sharePort}).DialContext(ctx, "tcp", to.String())
		if err != nil {
			return nil, err
		}
		return newConn(poll.Adopt(c), d), nil
	})
}

func (tcpTransport) Listen(ctx context.Context, d Description, cfg Config) (Listener, error) {
	if err := d.hostFromInterface(); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: confine(cfg)}
	config.SetMultipathTCP(false) // diallers don't use it, so it would only add a layer
	l, err := config.Listen(ctx, "tcp", d.hostPort())
	if err != nil {
		return nil, cause(ctx, err)
	}
	if a, ok := l.Addr().(*net.TCPAddr); ok {
		d.Port = a.Port
	}
	return newSocketListener(l, d, cfg.Logger), nil
}

// confine applies the off-host rule to the address that is really used, since a name may
// resolve differently the second time.
func confine(cfg Config) func(network, address string, _ syscall.RawConn) error {
	if !cfg.confined() {
		return nil
	}
	return func(_, address string, _ syscall.RawConn) error {
		a, err := netip.ParseAddrPort(address)
		if err != nil {
			return fmt.Errorf("%s: %w", address, secure.ErrExposed)
		}
		return secure.Loopback(a.Addr())
	}
}

// cause drops net's own "dial tcp host:port", as Dial and Listen name the address.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
