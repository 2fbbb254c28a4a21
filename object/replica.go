package object

import (
	"context"
	"fmt"

	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
)

// A Replica keeps a value in step with a master, one Sync at a time. It is Collage's slave instance.
// The value is for reading, unless the replica is [Writable].
type Replica struct {
	driver *replication.Replica
	target target
}

// Version returns the version that the value holds.
func (r *Replica) Version() Version { return Version(r.driver.Version()) }

// Ref names the object at the version that the value holds.
func (r *Replica) Ref() Ref {
	entry, v := r.driver.Held()
	return Ref{ID: entry.ID, Name: entry.Name, Version: Version(v)}
}

func (r *Replica) entry() directory.Entry {
	master, _ := r.driver.Master() // it is known also once it has gone
	return master.Entry
}

// Sync moves the value to version v, or to Head, Next or Newest, and returns the version it then holds.
// It waits for a version that is yet to come, and never goes back to a past one.
// An error leaves a whole version in the value. If ctx ends while a snapshot is on its way,
// the next Sync goes on with that snapshot.
//
// After the master has closed or was lost, Sync applies what had arrived, and then returns
// ErrMasterGone, unless the replica was mapped with [Follow]. A replica that fell more than Limits.Backlog behind gets ErrGone,
// until a Sync to Newest fetches a snapshot.
func (r *Replica) Sync(ctx context.Context, v Version) (Version, error) {
	reached, err := r.driver.Sync(ctx, core.Version(v))
	if err != nil {
		r.target.fail()
		err = fmt.Errorf("sync %v: %w", r.entry(), err)
	}
	return Version(reached), err
}

// Changed is ready when Sync has something to apply or to report.
func (r *Replica) Changed() <-chan struct{} { return r.driver.Changed() }

// Close ends the subscription. The value keeps its version, and is not written once Close has returned:
// it waits for a step that a Sync is applying, so an unmarshaler or a Factory must not call it.
func (r *Replica) Close() error {
	r.driver.Close()
	return nil
}
