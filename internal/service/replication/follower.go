package replication

import (
	"context"
	"errors"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
)

// search is a follower's, for its next master. Replica.mu guards it.
type search struct {
	attach.Search
	running bool
	failure error // of the last, until the next
}

// keepFollowing is called with r.mu held, after whatever may have ended a subscription.
func (r *Replica) keepFollowing() {
	if r.search == nil || r.search.running || !r.core.NeedsMaster() {
		return
	}
	r.search.running, r.search.failure = true, nil
	r.search.Start(r.service.node, r.master.Entry, r.resume, func(ctx context.Context, err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if ctx.Err() == nil {
			r.search.running, r.search.failure = false, err
			r.core.Fail(err)
			r.wake()
		}
	})
}

func (r *Replica) resume(ctx context.Context, to directory.Found) error {
	if err := to.Peer.Throttle(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.core.NeedsMaster() { // else a Sync or a promotion has come between
		request, err := r.bind(to, core.Head)
		if err != nil {
			return err
		}
		r.core.Resume(to.Peer, request)
	}
	r.search.running = false
	r.wake()
	return nil
}

// AwaitMaster returns once the replica has one. That of a replica that does not follow may never come.
func (r *Replica) AwaitMaster(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.core.Follows() && attach.IsGone(r.usable()) {
		if err := r.arrival.Wait(ctx, &r.mu, &r.sleeper); err != nil {
			return err
		}
	}
	return r.usable()
}

var errOldMaster = errors.New("its master runs an older release, which has no standbys")
