package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

// search tries all of rank 0's possible addresses side by side.
func (m meeting) search(ctx context.Context, n *co.Node, size int) (*co.Peer, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		tries sync.WaitGroup
		found = make(chan *co.Peer, len(m.hosts)*len(m.ports))
		mu    sync.Mutex
		errs  = make([]error, len(m.hosts)) // the latest at each host's first port, where rank 0 usually is
	)
	failure := func() error {
		mu.Lock()
		defer mu.Unlock()
		const most = 4
		return fmt.Errorf("it is not on %s at ports %v (CO_ROOT can name its host): %w",
			strings.Join(m.hosts[:min(len(m.hosts), most)], " or "), m.ports, errors.Join(append(slices.Clone(errs[:min(len(errs), most)]), ctx.Err())...))
	}
	// A silent host takes that long to fail once.
	defer time.AfterFunc(node.WarnAfter+time.Second, func() { node.Of(n).Log().Warn("still looking for rank 0", "error", failure()) }).Stop()
	for h, name := range m.hosts {
		host := sync.OnceValue(func() string {
			if m.slurm {
				return slurmAddress(ctx, name)
			}
			return name
		})
		for i, port := range m.ports {
			tries.Go(func() {
				// Later hosts and ports get a later start, and in a usual job no call at all.
				if wait.Sleep(ctx, time.Duration(i+min(h, 4))*wait.Stagger) != nil && i+h > 0 {
					return
				}
				root, err := retry(ctx, func(ctx context.Context) (*co.Peer, error) {
					p, err := m.connect(ctx, n, tcp(host(), port), size)
					mu.Lock()
					defer mu.Unlock()
					if i == 0 && (ctx.Err() == nil || errs[h] == nil) {
						errs[h] = err
					}
					return p, err
				})
				if err == nil {
					found <- root
					cancel()
				}
			})
		}
	}
	tries.Wait()
	if len(found) > 0 {
		return <-found, nil
	}
	return nil, failure()
}

// connect returns the node at address if that is this job's rank 0.
func (m meeting) connect(ctx context.Context, n *co.Node, address string, size int) (*co.Peer, error) {
	p, err := n.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	if rank, ok := rankOf(p, m.job, size); !ok || rank != 0 {
		_ = p.Close()
		return nil, fmt.Errorf("%s: %w", address, errOtherJob)
	}
	return p, nil
}

// retry calls try until it succeeds, ctx ends, or another try would meet the same refusal.
func retry(ctx context.Context, try func(context.Context) (*co.Peer, error)) (*co.Peer, error) {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		p, err := try(ctx)
		if err == nil || errors.Is(err, errOtherJob) || fault.Permanent(err) {
			return p, err
		}
		if wait.Sleep(ctx, delay) != nil {
			return nil, fmt.Errorf("%w (gave up: %w)", err, ctx.Err())
		}
	}
}
