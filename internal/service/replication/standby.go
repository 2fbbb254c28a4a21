package replication

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
)

// An Heir is a Target whose value can become a master's.
type Heir interface {
	// NewCopy copies the value as it is.
	NewCopy(core.Settings) (Copy, error)
	// Mirror moves such a copy on by a change that the value has just taken.
	// It reports false if the copy may now differ from the master's.
	Mirror(head Copy, change *buffer.Buffer) bool
}

// A mirror is a standby's own master, which nobody can find yet. It takes each step that the value takes,
// so a promotion has nothing to copy. The replica's value lock guards it.
type mirror struct {
	heir   Heir
	master *Master // nil while the value differs from the master's, as when their types do
}

var errNoStandby = errors.New("it was not mapped as a Standby")

// apply follows a step's success.
func (m *mirror) apply(s *Service, step core.Step) error {
	switch {
	case step.Snapshot && len(step.Data.Data) > 0:
		m.release()
		if err := m.build(s, step.Origin.Settings); err != nil {
			return err
		}
		own, err := m.master.copies.head.Encode()
		if err != nil || !codec.SameValue(own.Data, step.Data.Data) {
			m.release()
		}
		own.Release()
	case !step.Snapshot && m.master != nil:
		change := buffer.Copy(step.Data.Data)
		defer change.Release()
		c := &m.master.copies
		if !m.heir.Mirror(c.head, change) || c.advanceBase(m.master.core.Commit(change, 0)) != nil {
			m.release()
		} else {
			m.master.growth += int64(change.Len())
		}
	}
	return nil
}

func (m *mirror) build(s *Service, settings core.Settings) error {
	head, err := m.heir.NewCopy(settings)
	if err == nil {
		m.master, err = s.newMaster(head, core.MasterConfig{Settings: settings, Mirror: true})
	}
	return err
}

func (m *mirror) release() {
	if m.master != nil {
		m.master.copies.release()
		m.master.core.Close(errNoStandby)
		m.master = nil
	}
}

// Promote applies what has arrived, and returns the replica's successor. If it fails, the replica goes on.
func (r *Replica) Promote(ctx context.Context, epoch uint64) (*Master, error) {
	if r.mirror == nil {
		return nil, errNoStandby
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := r.value.Lock(ctx, &r.mu); err != nil {
		return nil, err
	}
	defer r.value.Unlock()
	dir := directory.Of(r.service.node)
	if r.core.Closed() {
		return nil, net.ErrClosed
	}
	if err := dir.CheckEpoch(r.master.Entry.Name, epoch); err != nil {
		return nil, err
	}
	r.target.Begin()
	err := r.pursue(ctx, r.core.Promoting(), false)
	var m *Master
	if origin, v, name := r.core.Origin(), r.core.FirstNumber(), r.master.Entry.Name; err == nil {
		unlocked(&r.mu, func() { m, err = r.mirror.promote(r.service, origin, v, name, epoch) })
	}
	if err != nil {
		r.core.KeepStanding()
		r.wake()
		return nil, err
	}
	r.close()
	return m, nil
}

func (m *mirror) promote(s *Service, origin *core.Origin, v core.Version, name string, epoch uint64) (*Master, error) {
	if epoch <= origin.Epoch {
		return nil, fmt.Errorf("%w: the epoch %d is not above %d, which its master has", fault.ErrSuperseded, epoch, origin.Epoch)
	}
	exact := m.master != nil
	if !exact {
		if err := m.build(s, origin.Settings); err != nil {
			return nil, err
		}
	}
	dir, master := directory.Of(s.node), m.master
	position, _ := origin.Position(uint64(v))
	err := master.core.Promote(&origin.Lineage, core.Version(position), epoch, dir.Claim(name).Start, exact)
	if err == nil {
		entry := dir.NewEntry(directory.Object, name)
		entry.ID, entry.Epoch = origin.Object, epoch
		err = s.publish(master, entry)
	}
	if err != nil {
		m.release()
		return nil, err
	}
	m.master = nil
	if !exact {
		s.node.Log().Warn("a standby's value differs from its master's, so each replica gets a snapshot", "object", name)
	}
	return master, nil
}
