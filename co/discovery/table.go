package discovery

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/collage/collage/internal/transport/mdns"
	"github.com/collage/collage/internal/wait"
)

const maxClaims = 1024

// A table holds what has been heard. Claims are keyed by their whole content, so a false
// one stands beside the true one for the same id, and can't replace it.
type table struct {
	cluster string // empty for all
	changed chan struct{}

	mu     sync.Mutex
	claims map[string]claim
}

type claim struct {
	Node
	heard, expires time.Time
}

func newTable(cluster string) *table {
	return &table{cluster: cluster, changed: make(chan struct{}, 1), claims: map[string]claim{}}
}

func (t *table) hear(now time.Time, r mdns.Record, loopback bool) {
	n, ok := readNode(r.Text, loopback)
	if !ok || t.cluster != "" && n.Cluster != t.cluster {
		return
	}
	key := fmt.Sprintf("%v %q %q %q %q", n.ID, n.Cluster, n.Name, n.Addrs, n.Labels)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.claims[key]
	if r.Lifetime == 0 {
		if delete(t.claims, key); known {
			t.signal()
		}
		return
	}
	if !known {
		t.makeRoom()
		t.signal()
	}
	t.claims[key] = claim{n, now, now.Add(r.Lifetime)}
}

// makeRoom drops the stalest claim. Refusing the new one would let a flood lock true nodes out.
func (t *table) makeRoom() {
	if len(t.claims) < maxClaims {
		return
	}
	var stalest string
	var heard time.Time
	for key, c := range t.claims {
		if stalest == "" || c.heard.Before(heard) {
			stalest, heard = key, c.heard
		}
	}
	delete(t.claims, stalest)
}

func (t *table) expire(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, c := range t.claims {
		if !now.Before(c.expires) {
			delete(t.claims, key)
			t.signal()
		}
	}
}

func (t *table) signal() { wait.Signal(t.changed) }

func (t *table) snapshot() map[string]claim {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.claims)
}
