package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/wait"
)

const (
	dialTime    = 3 * time.Second
	firstRetry  = 250 * time.Millisecond
	lastRetry   = 30 * time.Second
	knownRetry  = 2 * time.Second // the last for a claim that has proved true
	maxWarnings = 16              // in a minute
)

// Start is [co.Start] followed by [Join]. If node has a Secret, TLS or Insecure and no address
// to listen on, it listens on cfg's interfaces, so that other hosts can reach it too.
func Start(ctx context.Context, node co.Config, cfg Config) (*co.Node, error) {
	_, err := cfg.usable()
	if err = errors.Join(checkCluster(cfg.Cluster), err); err != nil {
		return nil, fmt.Errorf("join cluster %q: %w", cfg.Cluster, err)
	}
	onlyGroups := !slices.ContainsFunc(node.Listen, func(a string) bool {
		d, err := connection.Parse(a)
		return err != nil || !address.IsGroup(d)
	})
	if onlyGroups && (node.Insecure || secure.Enabled(node.Secret, node.TLS)) {
		node.Listen = slices.Clone(node.Listen)
		if len(cfg.Interfaces) == 0 {
			node.Listen = append(node.Listen, "tcp://:0")
		}
		for _, name := range cfg.Interfaces {
			d := connection.Description{Transport: "tcp", Interface: name}
			if net.ParseIP(name) != nil {
				d.Host, d.Interface = name, ""
			}
			node.Listen = append(node.Listen, d.String())
		}
	}
	n, err := co.Start(ctx, node)
	if err != nil {
		return nil, err
	}
	if err := Join(ctx, n, cfg); err != nil {
		_ = n.Close()
		return nil, err
	}
	return n, nil
}

// Join connects n to each other node that is announced in the cluster, now and for as long as n
// lives, and returns once one is connected. If ctx ends before that, it stops looking, and the error
// says what went wrong last. Join does not announce n.
func Join(ctx context.Context, n *co.Node, cfg Config) error {
	if err := join(ctx, node.Of(n), cfg); err != nil {
		return fmt.Errorf("join cluster %q: %w", cfg.Cluster, err)
	}
	return nil
}

func join(ctx context.Context, n *node.Node, cfg Config) error {
	if err := checkCluster(cfg.Cluster); err != nil {
		return err
	}
	b, err := browse(cfg)
	if err != nil {
		return err
	}
	life, stop := context.WithCancel(n.Context())
	joined, done := make(chan struct{}), make(chan struct{})
	j := &joiner{node: n, joined: sync.OnceFunc(func() { close(joined) }), warned: map[co.ID]bool{}}
	run := func() {
		defer close(done)
		defer stop()
		defer b.Close()
		j.follow(life, b.table)
	}
	if !n.Go(run) {
		stop()
		run()
	}
	select {
	case <-joined:
		return nil
	case <-done:
		return node.ErrClosed
	case <-ctx.Done():
		stop()
		<-done
	}
	if j.failure == nil {
		return fmt.Errorf("no other node has announced itself: %w", ctx.Err())
	}
	return fmt.Errorf("%w; the last failure: %w", ctx.Err(), j.failure)
}

// A joiner dials for each claim of a table on its own, so that none waits for a false one.
type joiner struct {
	node   *node.Node
	joined func()

	mu       sync.Mutex
	failure  error
	warned   map[co.ID]bool
	minute   time.Time
	warnings int // since minute
}

func (j *joiner) follow(ctx context.Context, t *table) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	following := map[string]context.CancelFunc{}
	for {
		select {
		case <-t.changed:
		case <-ctx.Done():
			return
		}
		claims := t.snapshot()
		for key, stop := range following {
			if _, stands := claims[key]; !stands {
				stop()
				delete(following, key)
			}
		}
		for key, c := range claims {
			if following[key] == nil && c.ID != j.node.ID() {
				ctx, stop := context.WithCancel(ctx)
				following[key] = stop
				tasks.Go(func() { j.keep(ctx, c.Node) })
			}
		}
		pause(ctx, 20*time.Millisecond) // bounds the work that a flood causes
	}
}

// keep holds a link to the node for as long as it is announced.
func (j *joiner) keep(ctx context.Context, to Node) {
	for delay, longest := firstRetry, lastRetry; ; {
		err := j.connect(ctx, to)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			j.joined()
			delay, longest = firstRetry, knownRetry
		case fault.Permanent(err):
			j.fail(to, err)
			delay = lastRetry
		default:
			j.fail(to, err)
			delay = min(2*delay, longest)
		}
		if !pause(ctx, delay) {
			return
		}
	}
}

func (j *joiner) connect(ctx context.Context, to Node) error {
	if j.node.Peer(to.ID) != nil {
		return nil
	}
	_, winner, errs := wait.Race[struct{}]{
		Tries: len(to.Addrs),
		Try:   func(ctx context.Context, i int) (struct{}, error) { return struct{}{}, j.dial(ctx, to.ID, to.Addrs[i]) },
	}.Run(ctx)
	if winner >= 0 {
		return nil
	}
	// Of several failures, one that may pass decides how soon to try again.
	return errs[max(0, slices.IndexFunc(errs, func(err error) bool { return err != nil && !fault.Permanent(err) }))]
}

func (j *joiner) dial(ctx context.Context, id co.ID, address string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	// A node dials an id at one address at a time. So an address proves itself first,
	// or false ones under a true id would stand in the true one's way.
	probe, err := connection.Dial(ctx, address, j.node.Config().Connection)
	if err != nil {
		return err
	}
	_ = probe.Close()
	_, err = j.node.Reach(ctx, id, []string{address})
	return err
}

func (j *joiner) fail(to Node, err error) {
	if j.node.Peer(to.ID) != nil {
		return // another of its addresses works
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failure = fmt.Errorf("node %q: %w", to.Name, err)
	if time.Since(j.minute) > time.Minute {
		j.minute, j.warnings = time.Now(), 0
	}
	if j.warned[to.ID] || j.warnings == maxWarnings {
		return
	}
	if len(j.warned) == maxClaims {
		clear(j.warned)
	}
	j.warned[to.ID] = true
	j.warnings++
	j.node.Config().Logger.Warn("cannot join an announced node", "cluster", to.Cluster, "name", to.Name, "id", to.ID, "error", err)
}
