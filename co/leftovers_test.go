package co_test

import (
	"context"
	"slices"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/testlog"
)

// sendAndLeave has new nodes each send two notes, numbered on from first, and then leave together.
func sendAndLeave(t *testing.T, server *co.Node, senders, first int) {
	t.Helper()
	next := watch(t, server)
	var nodes []*co.Node
	for i := range senders {
		n := start(t, co.Config{Join: []string{server.Addr()}})
		next(co.Joined)
		for k := range 2 {
			must(t, note.Send(bounded(t), numbered{first + 2*i + k, nil}, n.Peers()[0]))
		}
		wantEcho(t, n.Peers()[0]) // the notes have arrived
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		must(t, n.Close())
		next(co.Left)
	}
}

func TestQueuedSendsOfPeersThatLeftAreBounded(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	server := start(t, co.Config{Limits: co.Limits{Backlog: 1}, Logger: log.Logger()})
	q, seen := queueNotes(server)
	sendAndLeave(t, server, 3, 0)
	awaitLen(t, q, 6) // those who were there together lose nothing

	sendAndLeave(t, server, 1, 6)
	awaitLen(t, q, 6)
	for ctx := bounded(t); !slices.Contains(*seen, 7); {
		must(t, q.Wait(ctx))
		must(t, errorOf(q.Run()))
	}
	if slices.Sort(*seen); !slices.Equal(*seen, []int{2, 3, 4, 5, 6, 7}) {
		t.Errorf("handled %v, want all but the first peer's", *seen)
	}

	sendAndLeave(t, server, 1, 8) // what was handled counts no more
	if lines := log.Lines(""); len(lines) != 1 || len(log.Lines("sends dropped")) != 1 {
		t.Errorf("logged %q", lines)
	}
}

func TestSendsBehindASlowHandlerOfPeersThatLeftAreBounded(t *testing.T) {
	t.Parallel()
	server := start(t, co.Config{Limits: co.Limits{Backlog: 1}, Logger: new(testlog.Log).Logger()})
	begun, proceed := make(chan int, 4), make(chan none)
	note.Handle(server, func(ctx context.Context, _ *co.Peer, m numbered) (none, error) {
		begun <- m.Number
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return none{}, nil
	})
	sendAndLeave(t, server, 1, 0)
	seen := []int{receive(t, begun)}
	sendAndLeave(t, server, 1, 2)
	seen = append(seen, receive(t, begun))
	close(proceed)
	if seen = append(seen, receive(t, begun)); !slices.Equal(seen, []int{0, 2, 3}) || len(begun) > 0 {
		t.Errorf("handled %v and %d more, want all but note 1", seen, len(begun))
	}
}
