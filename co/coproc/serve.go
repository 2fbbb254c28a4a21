package coproc

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
)

const (
	// maxLoans bounds one peer's leases and waits. Each has a call running, and its release needs room for one more.
	maxLoans = 256
	// lookEvery is how often a watched host looks for what other processes have done.
	lookEvery = 100 * time.Millisecond
)

// errWithdrawn is what a closed Host answers. Its peers take it as ErrNotServed.
var errWithdrawn = fmt.Errorf("%w: the coproc host is closed", co.ErrNoHandler)

// servers has the server of each node.
var servers sync.Map

// A server is a Host as the peers of one node see it.
type server struct {
	host *Host

	mu     sync.Mutex
	loans  map[loan]*Lease // nil while it is waited for
	counts map[*co.Peer]int

	looking sync.Mutex // guards the rest, which all watchers share
	last    stamped
	lastAt  time.Time
	lastOf  <-chan struct{} // the host's changes at that time
}

type loan struct {
	to     *co.Peer
	number uint64
}

// Serve lets n's peers see and lease h's devices, until either is closed. A node serves one Host at a time.
func (h *Host) Serve(n *co.Node) error {
	if n == nil {
		return errors.New("coproc: the node is nil")
	}
	life := node.Of(n).Context()
	if h.life.Err() != nil {
		return errClosed
	} else if life.Err() != nil {
		return node.ErrClosed
	}
	s := &server{host: h, loans: map[loan]*Lease{}, counts: map[*co.Peer]int{}}
	if old, ok := servers.LoadOrStore(n, s); !ok {
		context.AfterFunc(life, func() { servers.Delete(n) })
	} else if old.(*server).host.life.Err() == nil || !servers.CompareAndSwap(n, old, s) {
		return fmt.Errorf("coproc: node %q serves its devices already", node.Of(n).Config().Name)
	}
	releaseCommand.Handle(n, s.release)
	holdCommand.Handle(n, s.hold)
	acquireCommand.Handle(n, s.acquire)
	reportCommand.Handle(n, s.report)
	return nil
}

func (s *server) report(ctx context.Context, _ *co.Peer, seen uint64) (stamped, error) {
	for {
		changed := s.host.changes()
		now, err := s.look(changed, seen == 0)
		if s.host.life.Err() != nil {
			return stamped{}, errWithdrawn
		}
		if err != nil || now.Stamp != seen {
			return now, err
		}
		select {
		case <-changed:
		case <-s.host.life.Done():
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return stamped{}, ctx.Err()
		}
	}
}

// look returns a recent report, so that many watchers cost no more than one.
func (s *server) look(changed <-chan struct{}, fresh bool) (stamped, error) {
	s.looking.Lock()
	defer s.looking.Unlock()
	if fresh || changed != s.lastOf || time.Since(s.lastAt) >= lookEvery {
		r, err := s.host.Report()
		if err != nil {
			return stamped{}, err
		}
		sum := fnv.New64a()
		fmt.Fprint(sum, r)
		s.last, s.lastAt, s.lastOf = stamped{sum.Sum64() | 1, r}, time.Now(), changed
	}
	return s.last, nil
}

func (s *server) acquire(ctx context.Context, from *co.Peer, a ask) (grant, error) {
	key := loan{from, a.Number}
	if err := s.enter(key); err != nil {
		return grant{}, err
	}
	var l *Lease
	var err error
	if a.Wait {
		l, err = s.host.Acquire(ctx, a.Request)
	} else {
		l, err = s.host.TryAcquire(a.Request)
	}
	// A holder that gives up cancels before it releases. So either ctx has ended here, or the release finds l.
	s.mu.Lock()
	if err == nil {
		if err = ctx.Err(); err == nil {
			s.loans[key] = l
		}
	}
	s.mu.Unlock()
	if err != nil {
		l.Release()
		s.leave(key)
		switch {
		case errors.Is(err, errClosed):
			return grant{}, errWithdrawn
		case ctx.Err() == nil && (errors.Is(err, ErrBusy) || errors.Is(err, ErrNoDevice)):
			return grant{Refusal: err.Error(), Busy: errors.Is(err, ErrBusy)}, nil
		}
		return grant{}, err
	}
	go func() {
		select {
		case <-l.Done():
		case <-from.Done():
		}
		l.Release()
		s.leave(key)
	}()
	return grant{Devices: l.devices}, nil
}

func (s *server) enter(key loan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, used := s.loans[key]; used {
		return fmt.Errorf("lease number %d is in use", key.number)
	}
	if s.counts[key.to] >= maxLoans {
		return fmt.Errorf("%w: this node has or awaits %d leases there", co.ErrOverloaded, maxLoans)
	}
	s.loans[key] = nil
	s.counts[key.to]++
	return nil
}

func (s *server) leave(key loan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.loans, key)
	if s.counts[key.to]--; s.counts[key.to] == 0 {
		delete(s.counts, key.to)
	}
}

func (s *server) find(from *co.Peer, number uint64) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loans[loan{from, number}]
}

func (s *server) hold(ctx context.Context, from *co.Peer, number uint64) (struct{}, error) {
	if l := s.find(from, number); l != nil {
		select {
		case <-l.Done():
		case <-ctx.Done():
		}
	}
	return struct{}{}, ctx.Err()
}

func (s *server) release(_ context.Context, from *co.Peer, number uint64) (struct{}, error) {
	s.find(from, number).Release()
	return struct{}{}, nil
}
