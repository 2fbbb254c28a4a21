package co_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/connection"
)

// oneWay is a transport that listens, and can't be dialled.
type oneWay struct{}

func (oneWay) Dial(context.Context, connection.Description, connection.Config) (connection.Connection, error) {
	return nil, errors.New("no route")
}

func (oneWay) Listen(ctx context.Context, d connection.Description, cfg connection.Config) (connection.Listener, error) {
	l, err := connection.Listen(ctx, "pipe://", cfg)
	return renamed{l, d}, err
}

type renamed struct {
	connection.Listener
	description connection.Description
}

func (r renamed) Description() connection.Description { return r.description }

func init() { connection.Register("oneway", oneWay{}) }

func wantTransport(t *testing.T, p *co.Peer, transport string) {
	t.Helper()
	if !strings.HasPrefix(p.Addr(), transport+"://") {
		t.Errorf("the link is to %s, not over %s", p.Addr(), transport)
	}
	wantEcho(t, p)
}

func TestTwoNodesUseTheBestTransportThatWorks(t *testing.T) {
	const tcp, quic, broken = "tcp://127.0.0.1:0", "quic://127.0.0.1:0", "oneway://127.0.0.1:9?bandwidth=100Gbit"
	for name, c := range map[string]struct {
		listen []string
		want   string
	}{
		"tcp before quic":         {[]string{quic, tcp}, "tcp"},
		"the only one":            {[]string{quic}, "quic"},
		"by bandwidth":            {[]string{tcp + "?bandwidth=1Gbit", quic + "?bandwidth=10Gbit"}, "quic"},
		"the next after the best": {[]string{quic, broken, tcp}, "tcp"},
		"back to the dialled one": {[]string{quic, broken}, "quic"},
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t, co.Config{Listen: c.listen})
			hub := start(t, co.Config{Join: []string{server.Addr()}})
			wantTransport(t, cotest.Peer(t, hub, server), c.want)
			wantTransport(t, cotest.Peer(t, server, hub), c.want)

			p, err := start(t, co.Config{Join: []string{hub.Addr()}}).ConnectID(bounded(t), server.ID())
			must(t, err)
			wantTransport(t, p, c.want)
		})
	}
}

func TestListenersComeAndGoWhileTheNodeRuns(t *testing.T) {
	server := start(t, co.Config{})
	first := server.Addr()
	hub := start(t, co.Config{Join: []string{first}})
	added, err := server.Listen(bounded(t), "quic://127.0.0.1:0")
	must(t, err)
	must(t, server.Unlisten(first))
	if got := server.Addrs(); len(got) != 1 || got[0] != added || server.Addr() != added {
		t.Fatalf("listens on %q, want %s", got, added)
	}
	// The old link stays, and its answer follows the new addresses.
	wantTransport(t, cotest.Peer(t, hub, server), "tcp")

	late := start(t, co.Config{Join: []string{hub.Addr()}})
	if _, err := late.Connect(bounded(t), first); err == nil {
		t.Error("connected to an address that was given up")
	}
	p, err := late.ConnectID(bounded(t), server.ID())
	must(t, err)
	wantTransport(t, p, "quic")

	must(t, server.Unlisten(added))
	wantEcho(t, p)
	wantError(t, server.Unlisten(added), nil, "does not listen on", added)
	wantError(t, errorOf(server.Listen(bounded(t), "rsp://239.255.42.43:4243?interface=lo")), nil, "when it starts")
	must(t, server.Close())
	wantError(t, errorOf(server.Listen(bounded(t), first)), net.ErrClosed)
}
