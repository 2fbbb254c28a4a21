package barrier

import (
	"fmt"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A registration is a participant as its tracker's driver knows it.
type registration struct {
	driver    *driver
	peer      *node.Peer
	to        toParticipant
	master    bool
	number    uint64 // counts the barrier's participants as they join
	lastRound uint64 // that it was sent
	tracker.Participant
}

func (d *driver) newRegistration(at *node.Peer, to toParticipant, master bool) *registration {
	r := &registration{driver: d, peer: at, to: to, master: master}
	r.Participant = tracker.Participant{Node: at.ID(), Name: at.Name(), Owner: r}
	return r
}

func (r *registration) join(version uint64) {
	d := r.driver
	err := d.do(func(t *tracker.Tracker, _ time.Time) {
		start := min(version, t.Newest()) // the participant waits for a later one itself
		switch version {
		case wire.Head:
			start = t.Head()
		case wire.Oldest:
			start = t.Oldest()
		}
		switch heights := t.Heights(start); {
		case heights == nil:
			r.to.ended(&fault.Error{
				Message: fmt.Sprintf("version %d is passed; the newest is %d", start, t.Newest()),
				Matches: []error{fault.ErrStale, fault.ErrGone},
			})
		case len(d.registrations) > tracker.MaxParticipants:
			r.to.ended(fmt.Errorf("%w: a barrier has at most %d participants", fault.ErrOverloaded, tracker.MaxParticipants))
		default:
			d.joined++
			d.registrations[r], r.number = struct{}{}, d.joined
			r.to.committed(start, heights)
		}
	})
	if err != nil {
		r.to.ended(err)
	}
}

func (r *registration) enter(e tracker.Entry) {
	r.driver.step(func(t *tracker.Tracker, now time.Time) {
		if r.number != 0 { // else its join was refused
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
		t.Leave(&r.Participant, how, now)
	})
}
