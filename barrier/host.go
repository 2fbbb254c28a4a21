package barrier

import (
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/directory"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/tracker"
	"github.com/collage/collage/object"
)

var errMasterClosed = fmt.Errorf("%w: it was closed", object.ErrMasterGone)

// A line is how a participant talks to the tracker: a seat on its own node, or a remoteLine.
type line interface {
	join(v object.Version)
	enter(e tracker.Entry)
	withdraw()
	ask(ticket uint64)
	leave()
}

// An ear is how the tracker talks to a participant: a Barrier on its own node, or a remoteEar.
type ear interface {
	committed(first object.Version, heights []int)
	released(r *tracker.Round)
	refused(r tracker.Refusal)
	newest(ticket uint64)
	ended(err error)
}

// A host drives one barrier's tracker. Its lock comes before a Barrier's and the service's.
type host struct {
	service *service
	entry   directory.Entry

	mu      sync.Mutex
	tracker *tracker.Tracker // nil once closed
	height  int              // of the newest version
	seats   map[*seat]struct{}
	alarm   *time.Timer
	armed   bool
}

// A seat is a participant as the host knows it.
type seat struct {
	host *host
	ear  ear
	tracker.Participant
}

func (h *host) newSeat(at *plane.Peer, e ear) *seat {
	s := &seat{host: h, ear: e}
	s.Participant = tracker.Participant{Node: at.ID(), Name: at.Name(), Seat: s}
	return s
}

// Release implements tracker.Sink.
func (*host) Release(p *tracker.Participant, r *tracker.Round) { p.Seat.(*seat).ear.released(r) }

// Refuse implements tracker.Sink.
func (*host) Refuse(p *tracker.Participant, r tracker.Refusal) { p.Seat.(*seat).ear.refused(r) }

// do runs f on the tracker, unless the host is closed.
func (h *host) do(f func(t *tracker.Tracker, now time.Time)) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracker == nil {
		return false
	}
	f(h.tracker, time.Now())
	// Deadlines only move back, so an alarm that is set stays: most rounds touch no timer.
	if due := h.tracker.Deadline(); !due.IsZero() && !h.armed {
		if h.armed = true; h.alarm == nil {
			h.alarm = time.AfterFunc(time.Until(due), h.ring)
		} else {
			h.alarm.Reset(time.Until(due))
		}
	}
	return true
}

func (h *host) ring() {
	h.do(func(t *tracker.Tracker, now time.Time) {
		h.armed = false
		t.Tick(now)
	})
}

func (h *host) commit(height int) (v object.Version, err error) {
	open := h.do(func(t *tracker.Tracker, now time.Time) {
		if v = object.Version(t.Newest()); height == h.height {
			return
		}
		if !t.CanCommit() {
			err = fmt.Errorf("%w: %d versions are waiting for their rounds", co.ErrOverloaded, tracker.MaxVersions)
			return
		}
		// Participants hear of the version before it makes any of them stale.
		v, h.height = v+1, height
		for s := range h.seats {
			s.ear.committed(v, []int{height})
		}
		t.Commit(height, now)
	})
	if !open {
		err = net.ErrClosed
	}
	return v, err
}

func (h *host) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.seats {
		s.ear.ended(errMasterClosed)
	}
	if h.tracker, h.seats = nil, nil; h.alarm != nil {
		h.alarm.Stop()
	}
	h.service.dropHost(h)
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
			s.host.seats[s] = struct{}{}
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

func (s *seat) leave() { s.vacate("closed") }

func (s *seat) vacate(how string) {
	s.host.do(func(t *tracker.Tracker, now time.Time) {
		delete(s.host.seats, s)
		t.Leave(&s.Participant, how, now)
	})
}
