package barrier

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
	"github.com/collage/collage/object"
)

// A Barrier value is one participant. Goroutines that take part each Map their own.
type Barrier struct {
	service *service
	entry   directory.Entry
	number  uint64 // among the node's participants
	line    line
	tracker *node.Peer // the node at the line's other end
	master  bool       // it is the value that New returns
	ready   chan struct{}
	pace    poll.Pace

	mu      sync.Mutex
	closed  bool
	handle  uint64        // the barrier's on the tracker's node
	end     error         // why the master is gone
	changed chan struct{} // set while somebody waits for anything but a round
	heights
	entrance
}

// New makes a barrier whose rounds take height participants. The value that it returns is
// the master, which may enter but need not.
func New(n *co.Node, height int, opts ...Option) (*Barrier, error) {
	var cfg config
	err := checkHeight(height)
	for _, o := range opts {
		if f, ok := o.(optionFunc); ok {
			err = errors.Join(err, f(&cfg))
		}
	}
	var b *Barrier
	if err == nil {
		b, err = serviceOf(node.Of(n)).create(height, cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("new barrier %q: %w", cfg.name, err)
	}
	return b, nil
}

func (s *service) create(height int, cfg config) (*Barrier, error) {
	dir := directory.Of(s.node)
	entry := dir.NewEntry(directory.Barrier, cfg.name)
	if cfg.tracker != nil && cfg.tracker != s.node.Self() {
		return s.delegate(entry, height, cfg)
	}
	h, err := s.newHost(entry, s.node.Self(), height, cfg.grace)
	if err != nil {
		return nil, err
	}
	b, err := s.newParticipant(directory.Found{Entry: entry, Peer: s.node.Self()}, true)
	if err == nil {
		b.line.join(object.Head)
		err = dir.Publish(entry)
	}
	if err != nil {
		if h.close(); b != nil {
			_ = b.Close()
		}
		return nil, err
	}
	return b, nil
}

// Map returns a new participant. It finds the barrier as [object.Map] finds an object.
// It can start at any version that is not passed; at Head it takes the oldest one
// with waiters, else the newest.
func Map(ctx context.Context, n *co.Node, ref object.Ref, opts ...MapOption) (*Barrier, error) {
	key := directory.Key{ID: ref.ID, Name: ref.Name}
	var gone error // why the last master that had the name was of no use
	for {
		b, err := serviceOf(node.Of(n)).open(ctx, key, ref.Version)
		if err == nil {
			return b, nil
		}
		// A name outlives its master, but a version is one master's.
		again := errors.Is(err, object.ErrMasterGone) && ref.ID == uuid.Nil && ref.Version == object.Head
		if again && ctx.Err() != nil {
			gone, again, err = err, false, fmt.Errorf("%w: %w", object.ErrNotFound, ctx.Err())
		}
		if !again {
			if gone != nil && errors.Is(err, object.ErrNotFound) {
				err = fmt.Errorf("%w (before that: %s)", err, gone.Error())
			}
			return nil, fmt.Errorf("map barrier %v: %w", key, err)
		}
		gone = err
	}
}

func (s *service) open(ctx context.Context, key directory.Key, v object.Version) (*Barrier, error) {
	if v == object.Next {
		return nil, errors.New("the version Next is for Sync")
	}
	found, err := directory.Of(s.node).Find(ctx, key)
	if err != nil {
		return nil, err
	}
	if found[0].Kind != directory.Barrier {
		return nil, fmt.Errorf("%w: that is the %v, not a barrier", object.ErrType, found[0].Entry)
	}
	b, err := s.join(ctx, found[0], v)
	if to, ok := errors.AsType[*referral](err); ok {
		return s.follow(ctx, found[0].Entry, to, v)
	}
	return b, err
}

func (s *service) join(ctx context.Context, at directory.Found, v object.Version) (*Barrier, error) {
	b, err := s.newParticipant(at, false)
	if err != nil {
		return nil, err
	}
	b.line.join(v)
	b.mu.Lock()
	err = b.await(ctx, func() bool { return b.version != 0 })
	if err == nil && v > b.version && v < object.Oldest {
		err = b.syncTo(ctx, v)
	}
	b.mu.Unlock()
	if err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

// await waits for cond, or for a reason that it never will hold. The caller holds b.mu.
func (b *Barrier) await(ctx context.Context, cond func() bool) error {
	for !cond() {
		if err := b.obstacle(); err != nil {
			return err
		}
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		b.service.node.Links().Rest()
		select {
		case <-changed:
			b.mu.Lock()
		case <-ctx.Done():
			b.mu.Lock()
			return ctx.Err()
		}
	}
	return nil
}

func (b *Barrier) obstacle() error {
	if b.closed {
		return net.ErrClosed
	}
	return b.end
}

func (b *Barrier) notify() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

func (b *Barrier) ended(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.end == nil {
		b.end = err
	}
	if b.master {
		b.service.unpublish(b.entry) // a master may outlive its tracker, and the name is free then
	}
	b.notify()
	wait.Signal(b.ready)
}

// Ref names the barrier at this participant's version.
func (b *Barrier) Ref() object.Ref {
	b.mu.Lock()
	defer b.mu.Unlock()
	return object.Ref{ID: b.entry.ID, Name: b.entry.Name, Version: b.version}
}

// Close takes the participant out of the barrier. Closing the master ends the barrier,
// and the others get [object.ErrMasterGone].
func (b *Barrier) Close() error {
	b.mu.Lock()
	repeated := b.closed
	b.closed = true
	b.notify()
	wait.Signal(b.ready)
	b.mu.Unlock()
	if repeated {
		return nil
	}
	if b.master {
		b.service.unpublish(b.entry)
	}
	b.line.leave()
	b.service.forget(b)
	return nil
}
