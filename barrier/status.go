package barrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/object"
)

// A Status is a barrier as its tracker sees it. All its times are by the tracker's clock.
type Status struct {
	Ref     object.Ref    // at the oldest version with waiters, else at the newest
	Height  int           // of that version
	Grace   time.Duration // of an elastic barrier, else 0
	Master  co.ID         // the master's node
	Tracker co.ID         // the node that counts the entries
	Time    time.Time     // when the status was taken
	Round   uint64        // the number that the next release will have

	// Each list is in the order that its participants were mapped.
	Waiting []Participant
	Missing []Participant // members that are not waiting
	Idle    []Participant // no members: they never entered, or were dropped. The master is not listed here.

	History []RoundInfo // the last 64 rounds, oldest first
}

// A Participant is a Barrier value as the tracker sees it.
type Participant struct {
	Number  uint64 // counts the barrier's participants from 1, which is the master
	Node    co.ID
	Name    string         // the node's
	Version object.Version // that it waits at, or 0
	Since   time.Time      // when it began to wait, or zero
	Late    time.Duration  // how long after a round's first entry it tends to come: a mean of about 16 rounds
}

// A RoundInfo is a past round, and when each who left with it had entered.
type RoundInfo struct {
	Round    Round
	Arrivals []Arrival // in the order that they were counted
}

// An Arrival is an entry's reaching the tracker.
type Arrival struct {
	Participant uint64 // its Number
	Node        co.ID
	Name        string // the node's
	Time        time.Time
}

// maxNamed bounds the participants in one list of a log line.
const maxNamed = 16

var (
	listCommand   = co.NewCommand[struct{}, []Status]("co:barriers")
	statusCommand = co.NewCommand[uint64, Status]("co:barrier") // by handle
)

// Status asks the tracker who waits, who is missing, and how late each tends to be.
// It works on any participant, also while another goroutine is inside Enter.
func (b *Barrier) Status(ctx context.Context) (Status, error) {
	status, err := b.status(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("status of %v: %w", b.entry, err)
	}
	return status, nil
}

func (b *Barrier) status(ctx context.Context) (Status, error) {
	b.mu.Lock()
	handle, err := b.handle, errors.Join(b.obstacle(), ctx.Err())
	b.mu.Unlock()
	if err != nil {
		return Status{}, err
	}
	if b.tracker == b.service.node.Self() {
		return b.service.status(handle)
	}

	// The call has a goroutine of its own, so that Close wakes the caller.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answer Status
	var failure error
	done := false
	go func() {
		status, err := statusCommand.Call(ctx, (*co.Peer)(b.tracker.Handle()), handle)
		b.mu.Lock()
		defer b.mu.Unlock()
		answer, failure, done = status, err, true
		b.notify()
	}()
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.await(ctx, func() bool { return done }); err != nil {
		return Status{}, err
	}
	if errors.Is(failure, co.ErrPeerLost) {
		failure = lost(failure)
	}
	return answer, failure
}

// List gives the status of each barrier that n tracks, by name and then by ID, without taking part.
// One with [TrackOn] is listed on its tracker's node, not on its master's.
func List(ctx context.Context, n *co.Node) ([]Status, error) {
	return serviceOf(node.Of(n)).list(ctx)
}

// ListPeer is List for another node. One whose program does not import this package has no barriers.
func ListPeer(ctx context.Context, p *co.Peer) ([]Status, error) {
	if p != nil && !node.PeerOf(p).Has(wire.Barriers) {
		return nil, nil
	}
	return listCommand.Call(ctx, p, struct{}{})
}

// NodeStarted implements node.Starter.
func (s *service) NodeStarted() {
	n := (*co.Node)(s.node.Handle())
	listCommand.Handle(n, func(ctx context.Context, _ *co.Peer, _ struct{}) ([]Status, error) { return s.list(ctx) })
	statusCommand.Handle(n, func(_ context.Context, _ *co.Peer, handle uint64) (Status, error) { return s.status(handle) })
}

func (s *service) list(ctx context.Context) ([]Status, error) {
	s.mu.Lock()
	closed, handles := s.closed, slices.Collect(maps.Keys(s.hosts))
	s.mu.Unlock()
	if err := ctx.Err(); closed {
		return nil, fmt.Errorf("list barriers: %w", node.ErrClosed)
	} else if err != nil {
		return nil, fmt.Errorf("list barriers: %w", err)
	}
	var list []Status
	for _, handle := range handles {
		if status, err := s.status(handle); err == nil { // else it was closed just now
			list = append(list, status)
		}
	}
	slices.SortFunc(list, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Ref.Name, b.Ref.Name), slices.Compare(a.Ref.ID[:], b.Ref.ID[:]))
	})
	return list, nil
}

func (s *service) status(handle uint64) (status Status, err error) {
	s.mu.Lock()
	h := s.hosts[handle]
	s.mu.Unlock()
	if h == nil || !h.do(func(t *tracker.Tracker, now time.Time) {
		status = h.describe(now)
		status.History = history(t)
	}) {
		err = errMasterClosed
	}
	return status, err
}

// describe gives all but the history. The caller holds h.mu.
func (h *host) describe(now time.Time) Status {
	status := Status{
		Ref:   object.Ref{ID: h.entry.ID, Name: h.entry.Name, Version: object.Version(h.tracker.Head())},
		Grace: h.grace, Master: h.master.ID(), Tracker: h.service.node.ID(), Time: wall(now),
	}
	status.Round, status.Height = h.tracker.Open()
	for _, s := range slices.SortedFunc(maps.Keys(h.seats), func(a, b *seat) int { return cmp.Compare(a.number, b.number) }) {
		p := Participant{Number: s.number, Node: s.Node, Name: s.Name, Late: s.Late()}
		switch v, since := s.Waits(); {
		case v != 0:
			p.Version, p.Since = object.Version(v), wall(since)
			status.Waiting = append(status.Waiting, p)
		case s.Member():
			status.Missing = append(status.Missing, p)
		case !s.master:
			status.Idle = append(status.Idle, p)
		}
	}
	return status
}

func history(t *tracker.Tracker) (rounds []RoundInfo) {
	for _, r := range t.Records() {
		arrivals := make([]Arrival, len(r.Arrivals))
		for i, a := range r.Arrivals {
			arrivals[i] = Arrival{a.Who.Seat.(*seat).number, a.Who.Node, a.Who.Name, wall(a.Time)}
		}
		round := Round{object.Version(r.Version), r.Number, wall(r.Time), len(arrivals), slices.Clone(r.Dropped)}
		rounds = append(rounds, RoundInfo{round, arrivals})
	}
	return rounds
}

// wall drops the monotonic reading, which other nodes do not get.
func wall(t time.Time) time.Time { return time.Unix(0, t.UnixNano()) }

func (h *host) reportStuck() {
	var s Status
	h.do(func(t *tracker.Tracker, now time.Time) {
		if h.stuckAlarm.armed = false; t.Stuck(h.service.stuckAfter, now) {
			s = h.describe(now)
		}
	})
	if s.Round != 0 {
		h.service.node.Log().Warn("a barrier's round is stuck",
			"barrier", cmp.Or(s.Ref.Name, s.Ref.ID.String()), "round", s.Round, "version", uint64(s.Ref.Version), "height", s.Height,
			"missing", names(s.Missing), "idle", names(s.Idle), "waiting", names(s.Waiting))
	}
}

func names(list []Participant) string {
	var named []string
	for _, p := range list[:min(len(list), maxNamed)] {
		named = append(named, p.Name)
	}
	if more := len(list) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, ", ")
}
