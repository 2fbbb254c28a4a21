package object

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// A Replica keeps a value in step with a master, one Sync at a time. It is Collage's slave instance.
// The value is for reading, unless the replica is [Writable].
type Replica struct {
	service *service
	peer    *node.Peer
	entry   directory.Entry
	config  mapConfig
	target
	box     mailbox
	version atomic.Uint64
	turn    turn
	ready   chan struct{} // wakes Sync
	pace    poll.Pace

	mu           sync.Mutex
	subscription uint64
	feed         uint64
	selected     []string // the members that the subscription is for; nil for all
	offered      step     // the version that the master was told is here
	newer        Version  // that a Latest replica has heard of
	backlog      backlog
	changed      chan struct{} // made by the first call of Changed
	closed       bool
	gap          error   // versions are missing, and only a snapshot leads on
	paused       bool    // the subscription is of no more use
	end          error   // why no version follows last
	last         Version // which may still be on its way
	ticket       uint64  // numbers the questions for the master's newest version
	newest       Version // the answer to the last
}

// never is beyond any version: advancing to it applies all that is left, and returns why no more comes.
const never = Next

// Version is the one that the value holds.
func (r *Replica) Version() Version { return Version(r.version.Load()) }

// Ref names the object at the version that the value holds.
func (r *Replica) Ref() Ref { return Ref{ID: r.entry.ID, Name: r.entry.Name, Version: r.Version()} }

// Sync moves the value to version v, or to Head, Next or Newest, and returns the version it then holds.
// It waits for a version that is yet to come, and never goes back to a past one.
// An error leaves a whole version in the value.
//
// After the master has closed or was lost, Sync applies what had arrived, and then returns
// ErrMasterGone. A replica that fell more than Limits.Backlog behind gets ErrGone,
// until a Sync to Newest fetches a snapshot.
func (r *Replica) Sync(ctx context.Context, v Version) (Version, error) {
	err := r.turn.take(ctx)
	if err == nil {
		defer r.turn.give()
		r.peer.Settle()
		r.mu.Lock()
		defer r.mu.Unlock()
		err = r.sync(ctx, v)
		r.showChanged()
	}
	if err != nil {
		err = fmt.Errorf("sync %v: %w", r.entry, err)
	}
	return r.Version(), err
}

// The methods below, up to Changed, are called with r.mu held, and let it go to wait or to apply.

func (r *Replica) sync(ctx context.Context, v Version) error {
	if r.closed {
		return net.ErrClosed
	}
	if r.config.latest {
		return r.syncLatest(ctx, v)
	}
	switch v {
	case Newest:
		return r.syncNewest(ctx)
	case Next:
		v = r.Version() + 1
	case Oldest:
		return nil
	case Head:
		if v = r.backlog.arrived; r.gap != nil || v <= r.Version() {
			return r.obstacle()
		}
	}
	return r.advance(ctx, v)
}

// obstacle is why no further version can be applied, now or later, or nil.
func (r *Replica) obstacle() error {
	switch ended := r.ended(); {
	case r.closed:
		return net.ErrClosed
	case r.gap != nil && !masterIsGone(r.end):
		return r.gap
	case r.gap != nil || ended:
		return r.end
	default:
		return nil
	}
}

func (r *Replica) ended() bool {
	return r.end != nil && r.backlog.count == 0 && r.backlog.arrived >= r.last
}

// advance applies versions as they come until the value holds v.
func (r *Replica) advance(ctx context.Context, v Version) error {
	for r.Version() < v {
		err := r.obstacle()
		switch {
		case err != nil:
		case r.backlog.count > 0:
			err = r.apply()
		default:
			err = r.wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Replica) apply() error {
	s := r.backlog.pop()
	r.mu.Unlock()
	err := r.take(s)
	s.data.Release()
	r.mu.Lock()
	if err != nil {
		err = fmt.Errorf("version %d: %w", s.version, err)
		r.fallBehind(err)
		return err
	}
	r.version.Store(uint64(s.version))
	if r.config.maxVersions > 0 {
		r.peer.Notify(kindSynced, make(wire.Fields, 0, 24).Uint(r.subscription).Uint(uint64(s.version)))
	}
	return nil
}

func (r *Replica) wait(ctx context.Context) error {
	select {
	case <-r.ready: // stale, as the state was just read under the lock
	default:
	}
	r.mu.Unlock()
	defer r.mu.Lock()
	return r.service.node.Wait(ctx, r.ready, &r.pace)
}

// syncLatest fetches the newest version until that is v or later.
func (r *Replica) syncLatest(ctx context.Context, v Version) (err error) {
	switch stale := r.newer > r.Version() || r.gap != nil; {
	case v == Newest || v == Head && stale:
		return r.refetch(ctx)
	case v == Head:
		return r.obstacle()
	case v == Next:
		v = r.Version() + 1
	case v == Oldest:
		return nil
	}
	for err == nil && r.Version() < v {
		if r.newer > r.Version() || r.obstacle() != nil {
			err = r.refetch(ctx)
		} else {
			err = r.wait(ctx)
		}
	}
	return err
}

func (r *Replica) syncNewest(ctx context.Context) error {
	if r.outgrown(r.selected) {
		return r.refetch(ctx) // the group wants other members now
	}
	if r.obstacle() == nil {
		r.ticket++
		r.newest = 0
		r.peer.Urgent(kindAsk, make(wire.Fields, 0, 24).Uint(r.subscription).Uint(r.ticket))
		for r.newest == 0 && r.end == nil && r.obstacle() == nil {
			if err := r.wait(ctx); err != nil {
				return err
			}
		}
		target := r.newest
		if target == 0 {
			target = never
		}
		if err := r.advance(ctx, target); err == nil || r.obstacle() == nil {
			return err
		}
	}
	return r.refetch(ctx)
}

var errRefetching = fmt.Errorf("%w: a Sync to Newest was cut short, and must be repeated", ErrGone)

// refetch starts again from a snapshot of the newest version, unless the master has gone.
func (r *Replica) refetch(ctx context.Context) error {
	if r.closed || masterIsGone(r.end) {
		return r.advance(ctx, never)
	}
	if r.config.latest && r.obstacle() == nil && !r.outgrown(r.selected) {
		r.offered.version = r.Version()
	}
	if r.gap = r.obstacle(); r.gap == nil {
		r.gap = errRefetching
	}
	if err := r.subscribe(Head); err != nil {
		return err
	}
	return r.applySnapshot(ctx)
}

// applySnapshot waits for the snapshot that starts a subscription.
func (r *Replica) applySnapshot(ctx context.Context) error {
	for r.backlog.count == 0 {
		switch {
		case r.closed:
			return net.ErrClosed
		case r.ended():
			return r.end
		}
		if err := r.wait(ctx); err != nil {
			return err
		}
	}
	if !r.paused {
		r.gap = nil
	}
	return r.apply()
}

// Changed is ready when Sync has something to apply or to report.
func (r *Replica) Changed() <-chan struct{} {
	r.peer.Settle()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		if r.changed = make(chan struct{}, 1); r.closed {
			close(r.changed)
		}
	}
	r.showChanged()
	return r.changed
}

func (r *Replica) showChanged() {
	if r.changed != nil && !r.closed {
		show(r.changed, r.backlog.count > 0 || r.newer > r.Version() || r.obstacle() != nil)
	}
}

// Close ends the subscription. The value keeps its version.
func (r *Replica) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.closed = true
		r.unsubscribe()
		r.leaveSlot()
		r.offered.data.Release()
		r.offered = step{}
		wait.Signal(r.ready)
		if r.changed != nil {
			close(r.changed)
		}
	}
	return nil
}
