package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wait"
)

// WarnAfter is how long a wait for something that may never come stays out of the log.
const WarnAfter = 5 * time.Second

// joinAll keeps the node linked to each Join address, and waits for the first link. If the node's own address is
// among them, a link that another node makes counts too: the others on the list may be down, and waiting for this one.
func (n *Node) joinAll(ctx context.Context) error {
	results := make([]error, len(n.cfg.Join))
	tried := make([]bool, len(n.cfg.Join))
	news := make(chan struct{}, 1)
	for i, d := range n.cfg.Join {
		n.Go(func() {
			n.keepJoined(d, func(err error) {
				n.mu.Lock()
				defer n.mu.Unlock()
				if !tried[i] || results[i] != nil {
					results[i], tried[i] = err, true
				}
				wait.Signal(news)
			})
		})
	}
	events := n.Watch()
	defer events.Stop()
	for {
		var errs []error
		hope, listed := false, false
		n.mu.Lock()
		for i, err := range results {
			switch {
			case !tried[i]:
				hope = true
				errs = append(errs, fmt.Errorf("connect to %v: no answer yet", n.cfg.Join[i]))
			case err == nil:
				n.mu.Unlock()
				return nil
			case errors.Is(err, errSelf): // every node of a cluster may be given the same list
				listed = true
			default:
				hope = hope || !fault.Permanent(err)
				errs = append(errs, err)
			}
		}
		n.mu.Unlock()
		if listed && len(n.Peers()) > 0 {
			return nil
		}
		if !hope {
			return errors.Join(errs...)
		}
		select {
		case <-news:
		case <-events.ready:
		case <-ctx.Done():
			return fmt.Errorf("%w (gave up: %w)", errors.Join(errs...), ctx.Err())
		}
	}
}

func (n *Node) keepJoined(d connection.Description, report func(error)) {
	retry := newBackoff(n, "joining")
	for {
		p, err := n.Connect(n.ctx, d)
		report(err)
		if errors.Is(err, errSelf) {
			return
		}
		if err == nil {
			select {
			case <-p.done:
			case <-n.ctx.Done():
				return
			}
			retry = newBackoff(n, "joining")
			retry.warned = p.Left() // nothing is wrong when a peer that said goodbye stays away
		}
		if retry.wait(n.ctx, err) != nil {
			return
		}
	}
}

// KeepLinked dials a node whenever there is no link to it. It returns once that node has said goodbye,
// or has been out of reach for patience.
func (n *Node) KeepLinked(id uuid.UUID, addresses []string, patience time.Duration) {
	for retry := newBackoff(n, ""); time.Since(retry.since) < patience; {
		retry.warned = true // its loss has been logged
		p, err := n.reach(n.ctx, id, addresses)
		if err == nil {
			select {
			case <-p.done:
			case <-n.ctx.Done():
				return
			}
			if retry = newBackoff(n, ""); p.Left() {
				return
			}
		}
		if retry.wait(n.ctx, err) != nil {
			return
		}
	}
}

// A backoff spaces out tries, and warns once when they keep failing.
type backoff struct {
	node   *Node
	doing  string
	since  time.Time
	delay  time.Duration
	warned bool
}

func newBackoff(n *Node, doing string) *backoff {
	return &backoff{node: n, doing: doing, since: time.Now(), delay: 5 * time.Millisecond}
}

func (b *backoff) wait(ctx context.Context, cause error) error {
	if cause != nil && !b.warned && ctx.Err() == nil && time.Since(b.since) >= WarnAfter {
		b.warned = true
		b.node.log.Warn("still "+b.doing, "error", cause)
	}
	b.delay = min(2*b.delay, 250*time.Millisecond)
	if fault.Permanent(cause) {
		b.delay = 2 * time.Second
	}
	if err := wait.Sleep(ctx, b.delay/2+rand.N(b.delay/2)); err != nil {
		return fmt.Errorf("%w (gave up: %w)", cause, err)
	}
	return nil
}
