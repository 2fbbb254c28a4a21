package barrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/command"
)

// These go over the wire by their field names. The public types document them.
type (
	// A Status is a barrier as its tracker sees it.
	Status struct {
		Ref                    Ref
		Height                 int
		Grace                  time.Duration
		Master, Tracker        uuid.UUID
		Time                   time.Time
		Round                  uint64
		Waiting, Missing, Idle []ParticipantInfo
		History                []RoundInfo
	}
	// A Ref names a barrier at a version.
	Ref struct {
		ID      uuid.UUID
		Name    string
		Version uint64
	}
	// A ParticipantInfo is a participant as the tracker sees it.
	ParticipantInfo struct {
		Number  uint64
		Node    uuid.UUID
		Name    string
		Version uint64
		Since   time.Time
		Late    time.Duration
	}
	// A RoundInfo is a past round, and its entries.
	RoundInfo struct {
		Round    Round
		Arrivals []Arrival
	}
	// A Round is a release, without its values.
	Round struct {
		Version, Number uint64
		Time            time.Time
		Entered         int
		Dropped         []uuid.UUID
	}
	// An Arrival is an entry's reaching the tracker.
	Arrival struct {
		Participant uint64
		Node        uuid.UUID
		Name        string
		Time        time.Time
	}
)

// ListCommand is the name under which a node serves List.
const ListCommand = "co:barriers"

var (
	listCommand   = command.NewTyped[struct{}, []Status](ListCommand)
	statusCommand = command.NewTyped[uint64, Status]("co:barrier") // by handle
)

func (s *Service) serveStatus() {
	commands := command.Of(s.node)
	commands.Handle(listCommand.Name, listCommand.Handler(func(ctx context.Context, _ *node.Peer, _ struct{}) ([]Status, error) {
		return s.List(ctx)
	}))
	commands.Handle(statusCommand.Name, statusCommand.Handler(func(_ context.Context, _ *node.Peer, handle uint64) (Status, error) {
		return s.status(handle)
	}))
}

// Status asks the tracker.
func (p *Participant) Status(ctx context.Context) (Status, error) {
	err := ctx.Err()
	asking, cancel := context.WithCancel(ctx) // so that the participant's end wakes the caller
	defer cancel()
	p.mu.Lock()
	handle, call := p.attachment.Entry.Handle, p.statusCalls.PushBack(cancel)
	err = errors.Join(p.obstacle(), err)
	p.mu.Unlock()

	var status Status
	switch {
	case err != nil:
	case p.trackerPeer == p.service.node.Self():
		status, err = p.service.status(handle)
	default:
		if status, err = statusCommand.Ask(asking, p.trackerPeer, handle); err != nil {
			err = attach.Explain(p.trackerPeer, err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.statusCalls.Remove(call); err != nil {
		return Status{}, cmp.Or(p.obstacle(), err)
	}
	return status, nil
}

// List gives the status of each barrier that the node tracks, by name and then by id.
func (s *Service) List(ctx context.Context) ([]Status, error) {
	s.mu.Lock()
	closed, handles := s.closed, slices.Collect(maps.Keys(s.drivers))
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

func (s *Service) status(handle uint64) (status Status, err error) {
	d, _ := s.find(handle)
	if d == nil {
		return Status{}, attach.ErrMasterClosed
	}
	err = d.do(func(t *tracker.Tracker, now time.Time) {
		status = d.describe(now)
		status.History = history(t)
	})
	return status, err
}

// describe gives all but the history. The caller holds d.mu.
func (d *driver) describe(now time.Time) Status {
	status := Status{
		Ref:   Ref{ID: d.entry.ID, Name: d.entry.Name, Version: d.tracker.Head()},
		Grace: d.grace, Master: d.master.ID(), Tracker: d.service.node.ID(), Time: wall(now),
	}
	status.Round, status.Height = d.tracker.Open()
	for _, r := range slices.SortedFunc(maps.Keys(d.registrations), func(a, b *registration) int { return cmp.Compare(a.number, b.number) }) {
		p := ParticipantInfo{Number: r.number, Node: r.Node, Name: r.Name, Late: r.Late()}
		switch v, since := r.Waits(); {
		case v != 0:
			p.Version, p.Since = v, wall(since)
			status.Waiting = append(status.Waiting, p)
		case r.Member():
			status.Missing = append(status.Missing, p)
		case !r.master:
			status.Idle = append(status.Idle, p)
		}
	}
	return status
}

func history(t *tracker.Tracker) (rounds []RoundInfo) {
	for _, r := range t.Records() {
		arrivals := make([]Arrival, len(r.Arrivals))
		for i, a := range r.Arrivals {
			arrivals[i] = Arrival{a.Who.Owner.(*registration).number, a.Who.Node, a.Who.Name, wall(a.Time)}
		}
		round := Round{r.Version, r.Number, wall(r.Time), len(arrivals), slices.Clone(r.Dropped)}
		rounds = append(rounds, RoundInfo{round, arrivals})
	}
	return rounds
}
