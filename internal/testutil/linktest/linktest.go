// Package linktest joins two link.Hosts over TCP on loopback, without nodes around them,
// and puts a link into states that a slow network would take long to reach.
package linktest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
)

// A Host stands for a node.
type Host struct {
	*link.Host
	Hello wire.Hello
}

// NewHost returns one that lasts until the test ends.
func NewHost(t testing.TB, queue int64) *Host {
	t.Helper()
	cfg := link.Config{Timeout: time.Minute, Spin: -1, Message: 1 << 30, Queue: queue}
	h, err := link.NewHost(context.Background(), cfg)
	check(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return &Host{h, wire.Hello{Features: wire.Features, Node: uuid.New(), Name: "host", Timeout: cfg.Timeout, Message: cfg.Message, Window: queue}}
}

// An End is one end of a link.
type End struct {
	*link.Link
	// Messages has a copy of each one that Handle has not taken. It is closed when the link is down.
	Messages chan link.Message
	// Handle, if it is set before Run, reports whether it has taken a message.
	Handle func(link.Message) bool
}

// Connect returns the ends of a link, the first of which is a's. They are open, and Run starts them.
func Connect(t testing.TB, a, b *Host) (near, far *End) {
	t.Helper()
	listener, err := connection.Listen(t.Context(), "tcp://127.0.0.1:0", connection.Config{})
	check(t, err)
	defer listener.Close()
	var dialled, accepted [2]connection.Connection
	for i := range dialled {
		dialled[i], err = connection.Dial(t.Context(), listener.Description().String(), connection.Config{})
		check(t, err)
		accepted[i], err = listener.Accept(t.Context())
		check(t, err)
	}
	return Over(a, b, dialled, accepted)
}

// Over is Connect with the control and bulk connections of each end.
func Over(a, b *Host, dialled, accepted [2]connection.Connection) (near, far *End) {
	open := func(h, to *Host, conns [2]connection.Connection) *End {
		e := &End{Messages: make(chan link.Message, 1<<12)}
		e.Link = h.New(&to.Hello, handler{e})
		e.Open(conns[0], conns[1], nil)
		return e
	}
	return open(a, b, dialled), open(b, a, accepted)
}

// Run serves the ends until the test ends.
func Run(t testing.TB, ends ...*End) {
	var running sync.WaitGroup
	for _, e := range ends {
		running.Go(e.Run)
	}
	t.Cleanup(func() {
		for _, e := range ends {
			e.Fail(link.ErrGoodbye)
		}
		running.Wait()
	})
}

type handler struct{ *End }

func (handler) Up()                      {}
func (handler) GroupPaced(compress.Pace) {}
func (h handler) Down()                  { close(h.Messages) }

func (h handler) Receive(m link.Message) error {
	if m.Kind != wire.KindHeartbeat && (h.Handle == nil || !h.Handle(m)) {
		h.Messages <- link.Message{Kind: m.Kind, Data: slices.Clone(m.Data)}
	}
	return nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
