package discovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/internal/transport/mdns"
)

// A Browser keeps a list of the announced nodes. It is safe for concurrent use.
type Browser struct {
	table *table
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// Browse starts to look for the nodes of a cluster, or of all if cfg names none. It needs no node
// and no secret. The answers take up to a second. The caller closes the Browser.
func Browse(cfg Config) (*Browser, error) {
	b, err := browse(cfg)
	if err != nil {
		return nil, fmt.Errorf("browse for nodes: %w", err)
	}
	return b, nil
}

func browse(cfg Config) (*Browser, error) {
	if err := checkCluster(cfg.Cluster); err != nil && cfg.Cluster != "" {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	b := &Browser{table: newTable(cfg.Cluster), stop: stop}
	links := &linkSet{cfg: cfg, plan: func(mdns.Link) (duty, error) { return duty{run: b.listen}, nil }}
	if err := links.start(ctx); err != nil {
		stop()
		return nil, err
	}
	b.tasks.Go(func() { links.follow(ctx, nil) })
	b.tasks.Go(func() {
		for pause(ctx, time.Second) {
			b.table.expire(time.Now())
		}
	})
	return b, nil
}

func (b *Browser) listen(ctx context.Context, c *mdns.Conn) {
	mdns.Browse(ctx, c, serviceType, func(r mdns.Record) { b.table.hear(time.Now(), r, c.Loopback()) })
}

// Nodes lists the nodes that are announced now, by cluster and name. One that is heard on
// several interfaces is listed once, with all its addresses.
func (b *Browser) Nodes() []Node {
	claims := b.table.snapshot()
	var nodes []Node
	index := map[[3]string]int{}
	for _, key := range slices.Sorted(maps.Keys(claims)) {
		c := claims[key]
		who := [3]string{c.Cluster, c.Name, c.ID.String()}
		i, listed := index[who]
		if !listed {
			i, index[who] = len(nodes), len(nodes)
			nodes = append(nodes, Node{Cluster: c.Cluster, ID: c.ID, Name: c.Name, Labels: maps.Clone(c.Labels)})
		}
		for _, a := range c.Addrs {
			if !slices.Contains(nodes[i].Addrs, a) {
				nodes[i].Addrs = append(nodes[i].Addrs, a)
			}
		}
	}
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name)) })
	return nodes
}

// Changed is ready when Nodes may have changed since the last receive.
func (b *Browser) Changed() <-chan struct{} { return b.table.changed }

// Close stops looking. Nodes then stays as it is.
func (b *Browser) Close() error {
	b.stop()
	b.tasks.Wait()
	return nil
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
