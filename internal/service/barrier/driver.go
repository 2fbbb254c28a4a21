package barrier

import (
	"sync"
	"time"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// A driver runs one barrier's tracker. Its lock comes before a Participant's and the service's.
type driver struct {
	service *Service
	entry   directory.Entry
	master  *node.Peer
	grace   time.Duration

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
}

func (s *Service) newDriver(entry directory.Entry, master *node.Peer, height int, grace time.Duration) (*driver, error) {
	d := &driver{service: s, entry: entry, master: master, grace: grace, height: height, registrations: map[*registration]struct{}{}}
	d.graceAlarm.ring, d.stuckAlarm.ring, d.commitAlarm.ring = d.tick, d.reportStuck, d.retryCommits
	d.tracker = tracker.New(height, grace, d)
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
	reg := p.Owner.(*registration)
	if reg.lastRound == r.Number && reg.peer.Congested() {
		return // a short entry asks again for a round with its values, and the first copy is on its way
	}
	if reg.lastRound = r.Number; r.Number != d.batch.round.Number {
		d.batch.flush()
	}
	if remote, ok := reg.to.(*remoteParticipant); ok && len(r.Values) > 0 {
		d.batch.add(remote.Address, r)
	} else {
		reg.to.released(r)
	}
}

// Refuse implements tracker.Sink.
func (d *driver) Refuse(p *tracker.Participant, r tracker.Refusal) {
	d.batch.flush()
	p.Owner.(*registration).to.refused(r)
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
	d.graceAlarm.set(d.tracker.Deadline())
	if !d.stuckAlarm.armed {
		d.stuckAlarm.set(d.tracker.StuckAt(d.service.StuckAfter))
	}
	return nil
}

// step is do for what needs no answer after the end, as each participant has been told of that.
func (d *driver) step(f func(t *tracker.Tracker, now time.Time)) { _ = d.do(f) }

func (d *driver) tick() {
	d.step(func(t *tracker.Tracker, now time.Time) {
		d.graceAlarm.armed = false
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
	d.tracker, d.registrations, d.commits = nil, nil, nil
	d.graceAlarm.stop()
	d.stuckAlarm.stop()
	d.commitAlarm.stop()
	d.service.dropDriver(d)
}
