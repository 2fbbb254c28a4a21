package connection

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/collage/collage/internal/transport/quic"
	"github.com/collage/collage/internal/transport/secure"
)

type quicTransport struct{}

func (quicTransport) SecuresItself() bool { return true }

func (quicTransport) Dial(ctx context.Context, d Description, cfg Config) (Connection, error) {
	if err := d.hostFromInterface(); err != nil {
		return nil, err
	}
	config, err := quicTLS(cfg, func() (*tls.Config, error) { return secure.ClientConfig(ctx, cfg.Secret, cfg.TLS, d.Host) })
	if err != nil {
		return nil, err
	}
	return dialHost(ctx, d, cfg, func(ctx context.Context, to netip.AddrPort) (Connection, error) {
		s, err := quic.Dial(ctx, to, config, quicIdle(d))
		if err != nil {
			return nil, err
		}
		return &quicConn{newConn(s, d), s}, nil
	})
}

func (quicTransport) Listen(ctx context.Context, d Description, cfg Config) (Listener, error) {
	if err := d.hostFromInterface(); err != nil {
		return nil, err
	}
	config, err := quicTLS(cfg, func() (*tls.Config, error) { return secure.ServerConfig(ctx, cfg.Secret, cfg.TLS) })
	if err != nil {
		return nil, err
	}
	l, w := &quicListener{desc: d}, &warner{log: cfg.Logger}
	bound := make(chan struct{})
	defer close(bound)
	l.Listener, err = quic.Listen(ctx, &net.ListenConfig{Control: confine(cfg)}, d.hostPort(), config, quicIdle(d), func(from net.Addr, why error) {
		<-bound
		w.warn("refused a connection", "address", l.desc.String(), "from", l.describe(from).String(), "error", why)
	})
	if err != nil {
		return nil, cause(ctx, err)
	}
	l.desc.Port = l.Port()
	return l, nil
}

func quicTLS(cfg Config, secured func() (*tls.Config, error)) (*tls.Config, error) {
	if cfg.secured() {
		return secured()
	}
	return secure.Anonymous()
}

func quicIdle(d Description) time.Duration {
	options, _ := url.ParseQuery(d.Options) // Parse has checked them
	if seconds, err := strconv.Atoi(options.Get("idle")); err == nil {
		return time.Duration(seconds) * time.Second
	}
	return quic.DefaultIdle
}

// quicConn is a dialled stream.
type quicConn struct {
	*conn
	stream *quic.Stream
}

// Sibling opens another stream on the same QUIC connection. Its other end comes out of
// the listener's Accept. ctx bounds the opening only.
func (c *quicConn) Sibling(ctx context.Context) (Connection, error) {
	s, err := c.stream.Sibling(ctx)
	if err != nil {
		return nil, fmt.Errorf("open another stream to %s: %w", c.desc, err)
	}
	return &quicConn{newConn(s, c.desc), s}, nil
}

type quicListener struct {
	*quic.Listener
	desc Description
}

func (l *quicListener) Description() Description { return l.desc }

func (l *quicListener) Accept(ctx context.Context) (Connection, error) {
	s, err := l.Listener.Accept(ctx)
	if err != nil {
		return nil, fmt.Errorf("accept on %s: %w", l.desc, err)
	}
	return newConn(s, l.describe(s.RemoteAddr())), nil
}

func (l *quicListener) describe(peer net.Addr) Description {
	d := l.desc
	if a, ok := peer.(*net.UDPAddr); ok {
		d.Host, d.Port = a.AddrPort().Addr().Unmap().String(), a.Port
	}
	return d
}
