package barrier

import (
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/object"
)

// A seat is a participant as the host knows it.
type seat struct {
	host   *host
	ear    ear
	master bool
	number uint64 // counts the barrier's participants as they join
	tracker.Participant
}

func (h *host) newSeat(at *node.Peer, e ear, master bool) *seat {
	s := &seat{host: h, ear: e, master: master}
	s.Participant = tracker.Participant{Node: at.ID(), Name: at.Name(), Seat: s}
	return s
}

func (s *seat) join(v object.Version) {
	open := s.host.do(func(t *tracker.Tracker, _ time.Time) {
		start := min(uint64(v), t.Newest()) // the participant waits for a later one itself
		switch v {
		case object.Head:
			start = t.Head()
		case object.Oldest:
			start = t.Oldest()
		}
		switch heights := t.Heights(start); {
		case heights == nil:
			s.ear.ended(&fault.Error{
				Message: fmt.Sprintf("version %d is passed; the newest is %d", start, t.Newest()),
				Matches: []error{ErrStale, object.ErrGone},
			})
		case len(s.host.seats) > tracker.MaxParticipants:
			s.ear.ended(fmt.Errorf("%w: a barrier has at most %d participants", co.ErrOverloaded, tracker.MaxParticipants))
		default:
			s.host.lastSeat++
			s.host.seats[s], s.number = struct{}{}, s.host.lastSeat
			s.ear.committed(object.Version(start), heights)
		}
	})
	if !open {
		s.ear.ended(errMasterClosed)
	}
}

func (s *seat) enter(e tracker.Entry) {
	s.host.do(func(t *tracker.Tracker, now time.Time) {
		if _, joined := s.host.seats[s]; joined {
			t.Enter(&s.Participant, e, now)
		}
	})
}

func (s *seat) withdraw() {
	s.host.do(func(t *tracker.Tracker, now time.Time) { t.Withdraw(&s.Participant, now) })
}

func (s *seat) ask(ticket uint64) {
	s.host.do(func(*tracker.Tracker, time.Time) { s.ear.newest(ticket) })
}

func (s *seat) commit(ticket uint64, height int) {
	s.host.do(func(t *tracker.Tracker, now time.Time) {
		v, err := object.Version(t.Newest()), errNotMaster
		if s.master {
			v, err = s.host.commit(height, now)
		}
		s.host.batch.flush()
		s.ear.decided(ticket, v, err)
	})
}

func (s *seat) leave() {
	if s.master {
		s.host.close()
	} else {
		s.vacate("closed")
	}
}

func (s *seat) vacate(how string) {
	s.host.do(func(t *tracker.Tracker, now time.Time) {
		delete(s.host.seats, s)
		t.Leave(&s.Participant, how, now)
	})
}
