package nettrap

import (
	"log/slog"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

// A Star is an application's node, and others that reach it only through a proxy each. So a test
// can lose it without a goodbye, or cut it off from some.
type Star struct {
	App     *co.Node
	Nodes   []*co.Node
	Proxies []*Proxy
}

// NewStar starts a node for each name. They have no links to each other, and lose no peer by silence.
func NewStar(t testing.TB, names ...string) *Star {
	t.Helper()
	start := func(name string) *co.Node {
		n, err := co.Start(t.Context(), co.Config{Name: name, PeerTimeout: time.Hour, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Close() })
		return n
	}
	s := &Star{App: start("app")}
	for _, name := range names {
		s.Nodes = append(s.Nodes, start(name))
	}
	for _, n := range s.Nodes { // after the nodes, so that no Close waits for one that is frozen
		s.Proxies = append(s.Proxies, New(t, s.App.Addr()))
		if _, err := n.Connect(t.Context(), s.Proxies[len(s.Proxies)-1].Addr()); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.App.Unlisten(s.App.Addr()); err != nil {
		t.Fatal(err)
	}
	return s
}

// Kill ends all links to the application, which stays as it is.
func (s *Star) Kill() {
	for _, p := range s.Proxies {
		p.Close()
	}
}

// Freeze stops all traffic to and from the application.
func (s *Star) Freeze() {
	for _, p := range s.Proxies {
		p.Freeze()
	}
}
