package directory_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// A member is a node and its directory.
type member struct {
	*co.Node
	*directory.Directory
	t *testing.T
}

// start returns a node that is linked to those peers and no others.
func start(t *testing.T, peers ...member) member {
	t.Helper()
	n := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) {
		cfg.PeerTimeout, cfg.Logger = time.Minute, slog.New(slog.DiscardHandler)
	})[0]
	for _, p := range peers {
		if _, err := n.Connect(t.Context(), p.Addr()); err != nil {
			t.Fatal(err)
		}
	}
	m := member{n, directory.Of(node.Of(n)), t}
	for _, p := range peers {
		until(t, "both directories know of the link", func() bool { return p.Knows(n.ID()) && m.Knows(p.ID()) })
	}
	return m
}

func (m member) publish(name string) directory.Entry {
	m.t.Helper()
	e := m.NewEntry(directory.Object, name)
	if err := m.Publish(e, nil, 0); err != nil {
		m.t.Fatal(err)
	}
	return e
}

// A lookup is a Find that is under way.
type lookup struct {
	t     *testing.T
	done  chan struct{}
	found []directory.Found
	err   error
}

func (m member) find(keys ...directory.Key) *lookup {
	l := &lookup{t: m.t, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
		defer cancel()
		l.found, l.err = m.Find(ctx, keys...)
	}()
	return l
}

func (l *lookup) wait() error {
	<-l.done
	return l.err
}

func (l *lookup) expect(owner member, entries ...directory.Entry) {
	l.t.Helper()
	if err := l.wait(); err != nil || len(l.found) != len(entries) {
		l.t.Fatalf("found %d of %d: %v", len(l.found), len(entries), err)
	}
	for i, f := range l.found {
		if f.Entry != entries[i] || f.Peer.ID() != owner.ID() {
			l.t.Fatalf("found %+v on %v, want %+v on %v", f.Entry, f.Peer.ID(), entries[i], owner.ID())
		}
	}
}

func named(name string) directory.Key { return directory.Key{Name: name} }

func names(n int) (keys []directory.Key) {
	for i := range n {
		keys = append(keys, named(fmt.Sprint("part-", i)))
	}
	return keys
}

// until polls, as the state that it looks at has no event.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// awaitWatchers returns once that many deep queries for name have missed, and all that they caused is over.
func (m member) awaitWatchers(name string, n int) {
	m.t.Helper()
	until(m.t, "the queries have missed", func() bool { return m.DeepWatchers(name) == n && m.Counts().Open == 0 })
}

func queriesSent(members ...member) (n int) {
	for _, m := range members {
		n += m.Counts().Sent
	}
	return n
}
