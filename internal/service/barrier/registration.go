package barrier

import (
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// A registration is a participant as its tracker's driver knows it.
type registration struct {
	driver    *driver
	peer      *node.Peer
	to        toParticipant
	master    bool
	number    uint64 // counts the barrier's participants as they join
	lastRound uint64 // that it was sent
	serial    uint64 // of its identity
	framed    bool   // its last entry had a frame
	tracker.Participant
}

func (d *driver) newRegistration(at *node.Peer, to toParticipant, master bool) *registration {
	r := &registration{driver: d, peer: at, to: to, master: master}
	r.Participant = tracker.Participant{Node: at.ID(), Name: at.Name(), Owner: r}
	return r
}

func (r *registration) join(q joining) {
	d := r.driver
	err := d.do(func(t *tracker.Tracker, _ time.Time) {
		start := d.startFor(q)
		switch heights := t.Heights(start); {
		case heights == nil:
			r.to.ended(&fault.Error{
				Message: fmt.Sprintf("version %d is passed; the newest is %d", q.version, d.origin.Version(t.Newest())),
				Matches: []error{fault.ErrStale, fault.ErrGone},
			})
		case len(d.registrations) > tracker.MaxParticipants:
			r.to.ended(fmt.Errorf("%w: a barrier has at most %d participants", fault.ErrOverloaded, tracker.MaxParticipants))
		default:
			d.admit(r, q)
			r.to.committed(start, heights)
		}
	})
	if err != nil {
		r.to.ended(err)
	}
}

// startFor gives a position, which may be passed.
func (d *driver) startFor(q joining) uint64 {
	t := d.tracker
	switch q.version {
	case wire.Head:
		return t.Head()
	case wire.Oldest:
		return t.Oldest()
	}
	start, inherited := d.origin.Position(min(q.version, 1<<63))
	switch start = min(start, t.Newest()); { // the participant waits for a later one itself
	case !inherited && !q.again:
		return 0
	case q.again:
		for start = max(start, t.Oldest()); t.Passed(start); start++ {
		}
	}
	return start
}

func (d *driver) admit(r *registration, q joining) {
	d.joined++
	d.registrations[r], r.number, r.serial = struct{}{}, d.joined, q.serial
	if id := (identity{r.Node, q.serial}); d.absent[id] != nil {
		d.tracker.Replace(&d.absent[id].Participant, &r.Participant)
		delete(d.absent, id)
	}
	if q.ranked {
		r.to.tell(kindOrigin, d.origin.append(nil).Uint(d.tracker.Last().Number))
	}
	if q.role == directory.Standby {
		d.standbys = append(d.standbys, &standby{registration: r})
		d.inform()
	}
}

func (r *registration) say(kind wire.Kind, fields []byte) {
	reader := wire.Read(fields)
	_ = r.receive(kind, &reader) // it is this node's own
}

func (r *registration) recall(round tracker.Round) {
	r.driver.step(func(t *tracker.Tracker, now time.Time) {
		if position, inherited := r.driver.origin.Position(round.Version); r.serial != 0 && round.Number < 1<<63 {
			if round.Version = position; !inherited {
				round.Version = t.Newest()
			}
			t.Recall(round, now)
		}
	})
}

func (r *registration) enter(e tracker.Entry) {
	r.driver.step(func(t *tracker.Tracker, now time.Time) {
		if r.number != 0 { // else its join was refused
			r.framed = e.Frame != tracker.Frame{}
			t.Enter(&r.Participant, e, now)
		}
	})
}

func (r *registration) withdraw() {
	r.driver.step(func(t *tracker.Tracker, now time.Time) { t.Withdraw(&r.Participant, now) })
}

func (r *registration) ask(ticket uint64) {
	r.driver.step(func(*tracker.Tracker, time.Time) { r.to.newest(ticket) })
}

func (r *registration) commit(ticket uint64, height int) {
	r.driver.step(func(_ *tracker.Tracker, now time.Time) { r.driver.commit(commit{r, ticket, height}, now) })
}

func (r *registration) leave() {
	if r.master {
		r.driver.close()
	} else {
		r.remove("closed")
	}
}

func (r *registration) remove(how string) {
	r.driver.step(func(t *tracker.Tracker, now time.Time) {
		delete(r.driver.registrations, r)
		r.driver.standbys = slices.DeleteFunc(r.driver.standbys, func(s *standby) bool { return s.registration == r })
		t.Leave(&r.Participant, how, now)
	})
}
