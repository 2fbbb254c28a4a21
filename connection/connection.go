// Package connection gives byte streams over several transports one address syntax, one
// kind of security and one way to wait on many of them.
//
//	l, err := connection.Listen(ctx, "tcp://127.0.0.1:0", connection.Config{})
//	client, err := connection.Dial(ctx, l.Description().String(), connection.Config{})
//	server, err := l.Accept(ctx)
//
// A [Connection] is a [net.Conn]. A [Set] serves many from one goroutine. An address off
// this host needs a secret or certificates in the [Config].
package connection

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/traits"
)

// A Connection is a reliable, ordered byte stream. Close may be repeated, and wakes
// blocked calls with an error matching net.ErrClosed.
type Connection interface {
	net.Conn
	// Description is the address that was dialled or, if accepted, the other end's.
	Description() Description
}

// A Listener takes connections. A Dial completes, and can write, before its Accept.
type Listener interface {
	// Accept returns the next connection. With a Secret or TLS, it is authenticated.
	Accept(ctx context.Context) (Connection, error)
	// Description has the port that was bound.
	Description() Description
	// Close also closes the connections that were not yet accepted, and no others.
	Close() error
}

// Config holds what an address does not say. The zero value is plaintext, on this host only.
type Config struct {
	// Secret is shared by all members: at least 32 random characters.
	Secret string
	// TLS replaces Secret where a site has its own CA. It needs a certificate, RootCAs
	// and ClientCAs. Both ends are always verified, with TLS 1.3.
	TLS *tls.Config
	// Insecure allows plaintext off this host. It does not turn off a Secret or TLS.
	Insecure bool
	// Ports is where Listen looks for a free port, in place of any that the system picks.
	Ports PortRange
	// Spin is how long a blocked call on an RDMA connection polls before it sleeps.
	// The default is 50 µs; negative means never.
	Spin time.Duration
	// Logger hears of refused clients. The default is slog.Default().
	Logger *slog.Logger
}

// A PortRange is the ports from First to Last. The zero value is no range.
type PortRange struct{ First, Last int }

func (c Config) secured() bool { return secure.Enabled(c.Secret, c.TLS) }

// confined reports whether traffic must stay on this host.
func (c Config) confined() bool { return !c.secured() && !c.Insecure }

// Dial connects to address, which is in a form that Parse takes. An empty host is this
// one. With a Secret or TLS it returns once both ends have proved themselves.
// ctx bounds the dial only.
func Dial(ctx context.Context, address string, cfg Config) (Connection, error) {
	d, err := Parse(address)
	if err != nil {
		return nil, err
	}
	c, err := dial(ctx, d, cfg)
	if odd := secure.Oddity(cfg.Secret); odd != "" && errors.Is(err, secure.ErrRefused) {
		err = fmt.Errorf("%w (%s)", err, odd)
	}
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", d, err)
	}
	return c, nil
}

func dial(ctx context.Context, d Description, cfg Config) (Connection, error) {
	if t := traits.Of(d.Transport); traits.IsBuiltIn(d.Transport) && !t.ByPath {
		if d.Port == 0 {
			return nil, fmt.Errorf("the port is missing (a good address: %s)", t.Example)
		}
		if d.Host == "" && d.Interface == "" {
			d.Host = "localhost"
		}
	}
	t, err := prepare(ctx, d, &cfg)
	if err != nil {
		return nil, err
	}
	raw, err := t.Dial(ctx, d, cfg)
	if err != nil || !cfg.secured() || securesItself(t) {
		return raw, err
	}
	config, err := secure.ClientConfig(ctx, cfg.Secret, cfg.TLS, raw.Description().Host)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	c, err := secure.Client(ctx, raw, config)
	if err != nil {
		return nil, err
	}
	return newConn(c, raw.Description()), nil
}

// Listen takes connections at address, which is in a form that Parse takes. Port 0, or a
// pipe without a name, picks a free one. ctx bounds the start only.
func Listen(ctx context.Context, address string, cfg Config) (Listener, error) {
	d, err := Parse(address)
	if err != nil {
		return nil, err
	}
	l, err := listen(ctx, d, cfg)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", d, err)
	}
	return l, nil
}

func listen(ctx context.Context, d Description, cfg Config) (Listener, error) {
	t, err := prepare(ctx, d, &cfg)
	if err != nil {
		return nil, err
	}
	if odd := secure.Oddity(cfg.Secret); odd != "" {
		cfg.Logger = cfg.Logger.With("note", odd)
	}
	bind := func() (Listener, error) {
		if kind := traits.Of(d.Transport); d.Port != 0 || d.Path != "" || kind.ByPath || kind.Group {
			return t.Listen(ctx, d, cfg)
		}
		return netif.FreePort(cfg.Ports.First, cfg.Ports.Last, func(port int) (Listener, error) {
			d.Port = port
			return t.Listen(ctx, d, cfg)
		})
	}
	if !cfg.secured() || securesItself(t) {
		return bind()
	}
	config, err := secure.ServerConfig(ctx, cfg.Secret, cfg.TLS)
	if err != nil {
		return nil, err
	}
	l, err := bind()
	if err != nil {
		return nil, err
	}
	return newSecureListener(l, config, cfg.Logger), nil
}

// prepare validates cfg for d, fills in its defaults, and finds the transport.
func prepare(ctx context.Context, d Description, cfg *Config) (Transport, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := cmp.Or(secure.Check(cfg.Secret, cfg.TLS), netif.CheckPorts(cfg.Ports.First, cfg.Ports.Last)); err != nil {
		return nil, err
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	t, err := lookUp(d.Transport)
	if err != nil {
		return nil, err
	}
	local := traits.Of(d.Transport).ByPath || d.Host == "" && d.Port == 0 && d.Path != ""
	if cfg.confined() && !local {
		if err := secure.OnHost(ctx, d.Host, d.Interface); err != nil {
			return nil, err
		}
	}
	return t, nil
}
