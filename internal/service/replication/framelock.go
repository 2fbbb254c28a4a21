package replication

import (
	"context"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/service/replication/core"
)

// ReplicaOf and MasterOf return what drives an *object.Replica and an *object.Master. That package sets them.
var (
	ReplicaOf func(any) *Replica
	MasterOf  func(any) *Master
)

// Frame names the content that the value holds, in the same way on every node.
func (r *Replica) Frame() (uuid.UUID, core.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held().ID, r.core.FirstNumber()
}

// HasNewer reports whether a version has arrived that the value does not hold.
func (r *Replica) HasNewer() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.core.HasNewer()
}

// Advance is Sync for a frame lock. It applies all that has arrived, or else waits for the next version.
// With ask it goes to the newest instead. It waits for no next master. With more, it adds to the last Sync's changes.
func (r *Replica) Advance(ctx context.Context, ask, more bool) error {
	v := core.Next
	if ask {
		v = core.Newest
	}
	_, err := r.sync(ctx, v, more, func() core.Goal {
		if v == core.Next && r.core.HasNewer() {
			v = core.Head
		}
		g := r.core.Syncing(v)
		g.Patience = core.Impatient
		return g
	})
	return err
}
