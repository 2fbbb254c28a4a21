package command

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/testutil/waittest"
)

const window = 100_000

// pair returns the peer at which a node has another, whose sends named "note" come out of the channel.
func pair(t *testing.T) (to *node.Peer, receiver *Service, notes chan []byte) {
	start := func() *node.Node {
		n, err := node.Start(t.Context(), node.Config{
			PeerTimeout: time.Minute, Limits: node.Limits{Message: 1 << 20, Queue: window, Backlog: 1 << 20},
			Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		}, func(n *node.Node) { n.Serve(wire.Commands, New(n)) })
		check(t, err)
		t.Cleanup(n.Close)
		return n
	}
	near, far := start(), start()
	notes = make(chan []byte)
	Of(far).Handle("note", func(ctx context.Context, _ *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
		defer request.Release()
		select {
		case notes <- buffer.Clone(request.Data):
		case <-ctx.Done():
		}
		return nil
	})
	d, err := connection.Parse(far.Addr())
	check(t, err)
	to, err = near.Connect(t.Context(), d)
	check(t, err)
	return to, Of(far), notes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A group's fall-back repeats sends, which may be waiting or long handled.
func TestARepeatedSendIsHandledOnce(t *testing.T) {
	to, receiver, notes := pair(t)
	from := receiver.node.Peer(to.Node().ID())
	arrive := func(sequences ...uint64) {
		for _, n := range sequences {
			from.Deliver(link.Message{Kind: kindSend, Data: wire.Fields{}.Uint(n).Text("note").Uint(n)})
		}
	}
	expect := func(sequences ...byte) {
		t.Helper()
		for _, want := range sequences {
			select {
			case got := <-notes:
				if got[0] != want {
					t.Fatalf("send %d was handled in place of %d", got[0], want)
				}
			case <-time.After(10 * time.Second):
				t.Fatalf("send %d was never handled", want)
			}
		}
	}
	arrive(2, 2, 1)
	expect(1, 2)
	arrive(1, 2, 4, 3)
	expect(3, 4)
	receiver.mu.Lock()
	defer receiver.mu.Unlock()
	if held := receiver.peers[from].in.waiting.Len(); held != 0 {
		t.Errorf("%d repeats are held for good", held)
	}
}

func TestSmallSendsDoNotPassOneThatWaitsForCredit(t *testing.T) {
	to, _, notes := pair(t)
	send := func(ctx context.Context, size int) error {
		request := buffer.Copy(make([]byte, size))
		defer request.Release()
		return Of(to.Node()).Send(ctx, "note", request, []*node.Peer{to})[0]
	}
	check(t, send(t.Context(), window/2))
	large := waittest.Blocked(t.Context(), t, func(ctx context.Context) error { return send(ctx, window-1000) })
	small := waittest.Blocked(t.Context(), t, func(ctx context.Context) error { return send(ctx, 10) })
	if got := len(<-notes) + len(<-notes) + len(<-notes); got != window/2+window-1000+10 {
		t.Errorf("%d bytes arrived", got)
	}
	check(t, errors.Join(<-large, <-small))
}
