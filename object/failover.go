package object

import (
	"context"
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/service/replication/core"
)

// Package barrier's frame lock needs more than these types export.
func init() {
	replication.ReplicaOf = func(r any) *replication.Replica { return r.(*Replica).driver }
	replication.MasterOf = func(m any) *replication.Master { return m.(*Master).driver }
}

// Follow makes a replica outlive its master: Sync waits for the name's next master, and carries on.
// A Sync to Head never waits, and reports no error while there is no master; see [Replica.HasMaster].
//
// A promoted master goes on with the same object. A restarted one has a new ID and starts again at First:
// a Sync then takes its snapshot, and one that was waiting returns with it.
func Follow() MapOption {
	return mapFunc(func(c *mapConfig) error { c.role = max(c.role, directory.Follower); return nil })
}

// Standby maps a replica that can take its master's place with [Replica.Promote]. It implies [Follow]. A standby
// gets each change before the other replicas do, and keeps a second copy of the value, as a master does. Keep
// syncing it, so that Promote has little to apply. It can't be Latest or Writable.
func Standby() MapOption {
	return mapFunc(func(c *mapConfig) error { c.role = directory.Standby; return nil })
}

// Epoch gives the master a rank among the masters of its name. The master with the highest epoch wins, and the
// others end with ErrSuperseded. Each node remembers a name's highest epoch for as long as it runs, even after
// that master has gone. The default is 0. Package co/elect hands out epochs.
func Epoch(n uint64) RegisterOption {
	return registerFunc(func(c *registerConfig) error { c.epoch = n; return nil })
}

// Epoch returns the epoch that the master was registered or promoted with.
func (m *Master) Epoch() uint64 { return m.driver.Entry.Epoch }

// Epoch returns the epoch of the replica's master, or of its last master while it has none.
func (r *Replica) Epoch() uint64 {
	master, _ := r.driver.Master()
	return master.Epoch
}

// HasMaster reports whether the replica has a master now. With [Follow], it becomes true again when the next
// master is found. [Replica.Changed] is ready each time that the answer changes.
func (r *Replica) HasMaster() bool {
	_, err := r.driver.Master()
	return err == nil
}

// Promote makes a [Standby] the object's master, with the same ID, name and options. It first applies all versions
// that the replica has received, and it closes the replica. The epoch must be higher than any that the name has
// had, or the error is ErrSuperseded. After an error the replica is still a standby.
//
// The version of the first Commit is higher by a multiple of 10,000,000,000 than it would have been. The old
// master may still be making versions that this node can't see, and no number may be used twice.
func (r *Replica) Promote(ctx context.Context, epoch uint64) (*Master, error) {
	driver, err := r.driver.Promote(ctx, epoch)
	if err != nil {
		r.target.fail()
		return nil, fmt.Errorf("promote %v: %w", r.entry(), err)
	}
	r.target.filler.Release()
	m := &Master{driver: driver, source: r.target.source, head: r.target.head}
	if c, ok := m.head.(*packedCopy); ok {
		_, _ = c.pointer.(Packer).Pack() // what it has noted so far is part of the version
	}
	return m, nil
}

// NewCopy implements replication.Heir.
func (t *target) NewCopy(settings core.Settings) (replication.Copy, error) {
	head, err := newCopy(t.source, settings, t.filler.NewShadow)
	if err != nil {
		return nil, err
	}
	t.head = head
	return head, nil
}

// Mirror implements replication.Heir.
func (t *target) Mirror(head replication.Copy, change *buffer.Buffer) bool {
	if c, ok := head.(*comparedCopy); ok {
		return !t.filler.Partial() && c.Mirror(&t.filler, change.B)
	}
	return !t.filler.Partial() && head.Apply(change) == nil
}
