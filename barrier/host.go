package barrier

import (
	"fmt"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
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
	master  *node.Peer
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
