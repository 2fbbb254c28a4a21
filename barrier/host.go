package barrier

import (
	"fmt"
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
	commit(ticket uint64, height int)
	leave()
}

// An ear is how the tracker talks to a participant: a Barrier on its own node, or a remoteEar.
type ear interface {
	committed(first object.Version, heights []int)
	released(r *tracker.Round)
	refused(r tracker.Refusal)
	newest(ticket uint64)
	decided(ticket uint64, v object.Version, err error)
	ended(err error)
}

// A host drives one barrier's tracker. Its lock comes before a Barrier's and the service's.
type host struct {
	service *service
	entry   directory.Entry
	master  *plane.Peer
	grace   time.Duration

	mu         sync.Mutex
	tracker    *tracker.Tracker // nil once closed
	height     int              // of the newest version
	seats      map[*seat]struct{}
	lastSeat   uint64
	batch      batch
	graceAlarm alarm
	stuckAlarm alarm
}

// An alarm that is set stays as it is, so most rounds touch no timer. Whoever it wakes looks afresh.
type alarm struct {
	ring  func()
	timer *time.Timer
	armed bool
}

func (a *alarm) set(due time.Time) {
	if a.armed || due.IsZero() {
		return
	}
	if a.armed = true; a.timer == nil {
		a.timer = time.AfterFunc(time.Until(due), a.ring)
	} else {
		a.timer.Reset(time.Until(due))
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

// A seat is a participant as the host knows it.
type seat struct {
	host   *host
	ear    ear
	master bool
	number uint64 // counts the barrier's participants as they join
	tracker.Participant
}

func (h *host) newSeat(at *plane.Peer, e ear, master bool) *seat {
	s := &seat{host: h, ear: e, master: master}
	s.Participant = tracker.Participant{Node: at.ID(), Name: at.Name(), Seat: s}
	return s
}

// Release implements tracker.Sink.
func (h *host) Release(p *tracker.Participant, r *tracker.Round) {
	if r.Number != h.batch.round.Number {
		h.batch.flush()
	}
	to := p.Seat.(*seat).ear
	if far, ok := to.(*remoteEar); ok && len(r.Values) > 0 {
		h.batch.add(far.address, r)
	} else {
		to.released(r)
	}
}

// Refuse implements tracker.Sink.
func (h *host) Refuse(p *tracker.Participant, r tracker.Refusal) {
	h.batch.flush()
	p.Seat.(*seat).ear.refused(r)
}

// do runs f on the tracker, unless the host is closed.
func (h *host) do(f func(t *tracker.Tracker, now time.Time)) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tracker == nil {
		return false
	}
	f(h.tracker, time.Now())
	h.batch.flush()
	h.graceAlarm.set(h.tracker.Deadline())
	if !h.stuckAlarm.armed {
		h.stuckAlarm.set(h.tracker.StuckAt(h.service.stuckAfter))
	}
	return true
}

func (h *host) ring() {
	h.do(func(t *tracker.Tracker, now time.Time) {
		h.graceAlarm.armed = false
		t.Tick(now)
	})
}

// commit is called with h.mu held.
func (h *host) commit(height int, now time.Time) (object.Version, error) {
	v := object.Version(h.tracker.Newest())
	if height == h.height {
		return v, nil
	}
	if !h.tracker.CanCommit() {
		return v, fmt.Errorf("%w: %d versions are waiting for their rounds", co.ErrOverloaded, tracker.MaxVersions)
	}
	// Participants hear of the version before it makes any of them stale.
	v, h.height = v+1, height
	for s := range h.seats {
		s.ear.committed(v, []int{height})
	}
	h.tracker.Commit(height, now)
	return v, nil
}

func (h *host) close() { h.end(errMasterClosed) }

func (h *host) end(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s := range h.seats {
		s.ear.ended(cause)
	}
	h.tracker, h.seats = nil, nil
	h.graceAlarm.stop()
	h.stuckAlarm.stop()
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
