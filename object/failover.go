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

// Standby is [Follow], for a replica that stands ready to be promoted. It gets each change before the other
// replicas do, and keeps a second copy of the value, as a master does. Sync it as any replica,
// so that [Replica.Promote] has little to apply. It can't be [Latest] or [Writable].
func Standby() MapOption {
	return mapFunc(func(c *mapConfig) error { c.role = directory.Standby; return nil })
}

// Epoch ranks the masters of one name. The highest wins, and the others end with [ErrSuperseded]. A node
// remembers the highest for as long as it runs, also once that master has gone. The default is 0.
func Epoch(n uint64) RegisterOption {
	return registerFunc(func(c *registerConfig) error { c.epoch = n; return nil })
}

// Epoch is the one that the master was registered or promoted with.
func (m *Master) Epoch() uint64 { return m.driver.Entry.Epoch }

// Epoch is that of the replica's present master, or of its last.
func (r *Replica) Epoch() uint64 {
	master, _ := r.driver.Master()
	return master.Epoch
}

// HasMaster reports false once the master is gone, until a replica that follows has found the next.
// [Replica.Changed] is ready at each of those moments.
func (r *Replica) HasMaster() bool {
	_, err := r.driver.Master()
	return err == nil
}

// Promote brings a [Standby] replica's value up to all that it has received, and makes it the object's master,
// with the same ID, name and options. That closes the replica. The epoch must be above any that the name has had,
// or the error is [ErrSuperseded]. After an error the replica goes on as a standby.
//
// The first Commit's version leaps by a multiple of ten thousand million, as the old master may
// still be making versions out of this node's reach.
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
