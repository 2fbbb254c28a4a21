package barrier

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// linkTime is how long a successor waits for a member whose node is not its peer. A follower's node keeps
// a link to each standby's, so that member has most likely gone with the master.
const linkTime = 150 * time.Millisecond

// Promote makes a standby the master, with a tracker on its own node. If it fails, the standby goes on.
func (p *Participant) Promote(ctx context.Context, epoch uint64) error {
	s, dir := p.service, directory.Of(p.service.node)
	p.mu.Lock()
	err := ctx.Err()
	switch {
	case p.attachment.Role != directory.Standby:
		err = errors.New("it was not mapped as a Standby, or has been promoted")
	case p.closed:
		err = net.ErrClosed
	case p.mirror == nil:
		err = errors.New("its tracker has not sent it the barrier's state")
	case epoch <= p.mirror.origin.Epoch:
		err = fmt.Errorf("%w: the epoch %d is not above %d, which its master has", fault.ErrSuperseded, epoch, p.mirror.origin.Epoch)
	case err == nil:
		err = dir.CheckEpoch(p.entry.Name, epoch)
	}
	if err != nil {
		p.mu.Unlock()
		return err
	}
	entry, old, m := dir.NewEntry(directory.Barrier, p.entry.Name), p.tracker, *p.mirror
	entry.ID, entry.Epoch = m.object, epoch
	p.search.Stop()
	s.participants.Unbind(&p.attachment)
	p.attachment.Role, p.master, p.lost = directory.Plain, true, attach.ErrMasterClosed
	p.mu.Unlock()
	defer old.leave() // after the claim, so that the old tracker breaks no round for it

	d, err := s.inherit(entry, &m, identity{s.node.ID(), p.serial}, dir.Claim(entry.Name).Start)
	if err == nil {
		if err = p.rejoin(context.Background(), directory.Found{Entry: entry, Peer: s.node.Self()}); err == nil {
			err = dir.Publish(entry, p, d.origin.Start())
		}
	}
	if err == nil {
		return nil
	}
	p.mu.Lock()
	s.participants.Unbind(&p.attachment)
	p.attachment.Role, p.master, p.lost, p.end = directory.Standby, false, nil, nil
	p.finish(attach.Lost(err))
	p.mu.Unlock()
	if d != nil {
		d.close()
	}
	return err
}

// inherit starts the successor of a mirror's tracker.
func (s *Service) inherit(entry directory.Entry, m *mirror, self identity, heard uint64) (*driver, error) {
	newest := m.Oldest + uint64(len(m.Heights)) - 1
	l, err := m.origin.Promote(entry.Epoch, m.Oldest, newest, heard)
	if err != nil {
		return nil, err
	}
	state := m.State
	state.Oldest, state.Last.Version = state.Oldest+l.Start()-newest, state.Last.Version+l.Start()-newest
	d, err := s.newDriver(entry, s.node.Self(), &origin{l, m.origin.Config}, state)
	if err != nil {
		return nil, err
	}
	isMember := slices.ContainsFunc(m.members, func(member member) bool { return member.identity == self })
	return d, d.do(func(t *tracker.Tracker, now time.Time) {
		d.absent = map[identity]*registration{}
		var replaced *registration
		for i, member := range m.members {
			reg := &registration{driver: d, serial: member.serial, master: member.master && !isMember}
			reg.Participant = tracker.Participant{Node: member.node, Name: member.name, Owner: reg}
			switch {
			case reg.master: // the successor takes its place, but not its last round
				t.Await(&reg.Participant, false)
				d.absent[self] = reg
			case member.master:
				t.Await(&reg.Participant, false)
				replaced = reg
			case member.serial != 0 && d.absent[member.identity] == nil:
				t.Await(&reg.Participant, !slices.Contains(m.outside, i))
				d.absent[member.identity] = reg
			}
		}
		if replaced != nil {
			t.Leave(&replaced.Participant, "was lost", now)
		}
		d.absentUntil = now.Add(s.node.Config().PeerTimeout)
		d.absentAlarm.set(now.Add(linkTime))
	})
}

// checkAbsent gives up on the inherited members that have not come back in time.
func (d *driver) checkAbsent() {
	d.step(func(_ *tracker.Tracker, now time.Time) {
		d.absentAlarm.armed = false
		d.dropAbsent(now, func(node uuid.UUID) bool { return !now.Before(d.absentUntil) || d.service.node.Peer(node) == nil })
		if len(d.absent) > 0 {
			d.absentAlarm.set(d.absentUntil)
		}
	})
}

func (d *driver) dropAbsent(now time.Time, lost func(node uuid.UUID) bool) {
	for id, reg := range d.absent {
		if lost(id.node) {
			delete(d.absent, id)
			d.tracker.Leave(&reg.Participant, "was lost", now)
		}
	}
}

// Superseded implements directory.Owner.
func (p *Participant) Superseded(err error) {
	p.mu.Lock()
	p.finish(err)
	t := p.tracker
	p.mu.Unlock()
	if local, ok := t.(*registration); ok {
		local.driver.end(attach.Lost(err))
	} else if t != nil {
		t.leave()
	}
}
