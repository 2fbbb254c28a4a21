package co_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
)

func TestDoneAndErrFollowTheLink(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(pair){
		"peer closed": func(p pair) { _ = p.toServer.Close() },
		"node closed": func(p pair) { _ = p.server.Close() },
		"cut":         func(p pair) { p.proxy.Cut() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := proxied(t, co.Config{}, co.Config{})
			sides := []*co.Peer{p.toServer, p.toClient}
			for _, peer := range sides {
				select {
				case <-peer.Done():
					t.Fatalf("%v is done while it is linked", peer)
				default:
					must(t, peer.Err())
				}
			}
			end(p)
			for _, peer := range sides {
				select {
				case <-peer.Done():
					wantError(t, peer.Err(), co.ErrPeerLost, peer.Name())
				case <-bounded(t).Done():
					t.Fatalf("%v is not done", peer)
				}
			}
		})
	}
}

func TestPeerAddrsListListenersAndGroups(t *testing.T) {
	t.Parallel()
	group := conntest.Group(t)
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Listen = []string{"tcp://127.0.0.1:0", group} })
	got := cotest.Peer(t, nodes[0], nodes[1]).Addrs()
	base, _, _ := strings.Cut(group, "?")
	if len(got) != 2 || !slices.Contains(got, nodes[1].Addr()) || !slices.ContainsFunc(got, func(a string) bool { return strings.HasPrefix(a, base) }) {
		t.Errorf("got %v, want %s and %s", got, nodes[1].Addr(), group)
	}
}
