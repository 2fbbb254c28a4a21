package barrier

import (
	"sync"
	"time"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// A driver runs one barrier's tracker. Its lock comes before a Participant's and the service's.
type driver struct {
	service *Service
	entry   directory.Entry
	master  *node.Peer
	origin  *origin

	mu            sync.Mutex
	tracker       *tracker.Tracker // nil once closed
	height        int              // of the newest version
	registrations map[*registration]struct{}
	joined        uint64
	commits       []commit // that wait for a congested link
	batch         batch
	graceAlarm    alarm
	stuckAlarm    alarm
	commitAlarm   alarm
	startAlarm    alarm

	standbys    []*standby
	informed    uint64 // the round that they were last told of ahead of its release
	scratch     wire.Fields
	absent      map[identity]*registration // inherited members that have yet to join
	absentUntil time.Time
	absentAlarm alarm
}

// firstState is that of a new barrier.
func firstState(height int) tracker.State { return tracker.State{Oldest: 1, Heights: []int{height}} }

func (s *Service) newDriver(entry directory.Entry, master *node.Peer, o *origin, state tracker.State) (*driver, error) {
	d := &driver{
		service: s, entry: entry, master: master, origin: o,
		height: state.Heights[len(state.Heights)-1], registrations: map[*registration]struct{}{},
	}
	d.graceAlarm.ring, d.startAlarm.ring = func() { d.tick(&d.graceAlarm) }, func() { d.tick(&d.startAlarm) }
	d.stuckAlarm.ring, d.commitAlarm.ring, d.absentAlarm.ring = d.reportStuck, d.retryCommits, d.checkAbsent
	d.tracker = tracker.Inherit(state, o.Config, d)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	s.drivers[entry.Handle] = d
	return d, nil
}

// Release implements tracker.Sink.
func (d *driver) Release(p *tracker.Participant, r *tracker.Round) {
	if r.Number != d.informed {
		d.informed = r.Number
		d.inform()
	}
	reg := p.Owner.(*registration)
	if reg.lastRound == r.Number && reg.peer.Congested() {
		return // a short entry asks again for a round with its values, and the first copy is on its way
	}
	if reg.lastRound = r.Number; r.Number != d.batch.round.Number {
		d.batch.flush()
	}
	switch remote, ok := reg.to.(*remoteParticipant); {
	case ok && reg.framed:
		d.scratch = appendWholeRound(d.scratch[:0], r)
		remote.tell(kindSwapped, d.scratch)
	case ok && (len(r.Values) > 0 || r.Partial && reg.serial != 0):
		d.batch.add(remote.Address, r)
	default:
		reg.to.released(r)
	}
}

// Refuse implements tracker.Sink.
func (d *driver) Refuse(p *tracker.Participant, r tracker.Refusal) {
	d.batch.flush()
	if to := p.Owner.(*registration).to; r.Outcome != tracker.Counted {
		to.tell(kindSkipped, wire.Fields{}.Uint(r.Ticket).Uint(uint64(r.Outcome)))
	} else {
		to.refused(r)
	}
}

// do runs f on the tracker, or returns an error if the barrier has ended.
func (d *driver) do(f func(t *tracker.Tracker, now time.Time)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tracker == nil {
		return attach.ErrMasterClosed
	}
	f(d.tracker, time.Now())
	d.batch.flush()
	d.inform()
	d.graceAlarm.set(d.tracker.Deadline())
	d.startAlarm.set(d.tracker.StartDeadline())
	if !d.stuckAlarm.armed {
		d.stuckAlarm.set(d.tracker.StuckAt(d.service.StuckAfter))
	}
	return nil
}

// step is do for what needs no answer after the end, as each participant has been told of that.
func (d *driver) step(f func(t *tracker.Tracker, now time.Time)) { _ = d.do(f) }

func (d *driver) tick(rung *alarm) {
	d.step(func(t *tracker.Tracker, now time.Time) {
		rung.armed = false
		t.Tick(now)
	})
}

func (d *driver) close() { d.end(attach.ErrMasterClosed) }

func (d *driver) end(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for reg := range d.registrations {
		reg.to.ended(cause)
	}
	d.tracker, d.registrations, d.commits, d.standbys, d.absent = nil, nil, nil, nil, nil
	for _, a := range []*alarm{&d.graceAlarm, &d.startAlarm, &d.stuckAlarm, &d.commitAlarm, &d.absentAlarm} {
		a.stop()
	}
	d.service.dropDriver(d)
}
