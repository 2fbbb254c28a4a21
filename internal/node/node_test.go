package node_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

// A recorder is a service that tells what happens to it. It logs each message, and refuses "bad".
type recorder struct {
	node   *node.Node
	events chan string
}

func (r recorder) PeerJoined(*node.Peer) { r.events <- "joined" }
func (r recorder) PeerGone(*node.Peer)   { r.events <- "gone" }
func (r recorder) Close()                { r.events <- "closed" }

func (r recorder) Receive(_ *node.Peer, m link.Message) error {
	r.node.Log().Warn("a message")
	if r.events <- string(m.Data); string(m.Data) == "bad" {
		return errors.New("it is bad")
	}
	return nil
}

type stuckWriter chan struct{}

func (w stuckWriter) Write(p []byte) (int, error) { <-w; return len(p), nil }

// start runs a recorder as one service, with a log that takes nothing until the test has ended.
func start(t *testing.T, id wire.Service) (*node.Node, chan string) {
	events, stuck := make(chan string, 16), make(stuckWriter)
	n, err := node.Start(t.Context(), node.Config{
		PeerTimeout: time.Minute, Limits: node.Limits{Message: 1 << 20, Queue: 1 << 20}, Logger: slog.New(slog.NewTextHandler(stuck, nil)),
	}, func(n *node.Node) { n.Serve(id, recorder{n, events}) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { close(stuck); n.Close() })
	return n, events
}

func TestAServiceGetsItsOwnMessagesWhileTheLogIsStuck(t *testing.T) {
	near, _ := start(t, wire.Objects)
	far, events := start(t, wire.Queues)
	d, _ := connection.Parse(far.Addr())
	p, err := near.Connect(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	if !p.Has(wire.Link) || !p.Has(wire.Queues) || p.Has(wire.Objects) {
		t.Errorf("its features are %b", p.Hello().Features)
	}
	got := []string{<-events}
	back := far.Peer(near.ID())
	p.Notify(wire.ObjectKinds+1, []byte("of another service"))
	for _, text := range []string{"one", "two", "bad", "too late"} {
		p.Notify(wire.QueueKinds+1, []byte(text))
	}
	for got[len(got)-1] != "gone" {
		got = append(got, <-events)
	}
	if !slices.Equal(got, []string{"joined", "one", "two", "bad", "gone"}) || !strings.Contains(back.Err().Error(), "it is bad") {
		t.Errorf("the service got %q, and the link ended with %v", got, back.Err())
	}
}
