package barrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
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
		Epoch                  uint64        `msgpack:",omitempty"`
		Standbys               []StandbyInfo `msgpack:",omitempty"`
	}
	// A StandbyInfo is a standby as the tracker sees it.
	StandbyInfo struct {
		Node   uuid.UUID
		Name   string
		Lag    uint64
		Silent bool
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
	mirrorCommand = command.NewTyped[uint64, uint64]("co:standby") // a participant's number, for the last round that it knows
)

// lagPatience is how long a status waits for the standbys to tell how far they are.
const lagPatience = 500 * time.Millisecond

func (s *Service) serveStatus() {
	commands := command.Of(s.node)
	commands.Handle(listCommand.Name, listCommand.Handler(func(ctx context.Context, _ *node.Peer, _ struct{}) ([]Status, error) {
		return s.List(ctx)
	}))
	commands.Handle(statusCommand.Name, statusCommand.Handler(func(ctx context.Context, _ *node.Peer, handle uint64) (Status, error) {
		return s.status(ctx, handle)
	}))
	commands.Handle(mirrorCommand.Name, mirrorCommand.Handler(func(_ context.Context, from *node.Peer, number uint64) (uint64, error) {
		p, ok := s.participants.Get(attach.Address{Peer: from, Number: number})
		if !ok {
			return 0, attach.ErrMasterClosed
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		return cmp.Or(p.mirror, new(mirror)).Last.Number, nil
	}))
}

// Status asks the tracker.
func (p *Participant) Status(ctx context.Context) (Status, error) {
	err := ctx.Err()
	asking, cancel := context.WithCancel(ctx) // so that the participant's end wakes the caller
	defer cancel()
	p.mu.Lock()
	handle, peer, call := p.attachment.Entry.Handle, p.trackerPeer, p.statusCalls.PushBack(cancel)
	err = errors.Join(p.obstacle(), p.lost, err)
	p.mu.Unlock()

	var status Status
	switch {
	case err != nil:
	case peer == p.service.node.Self():
		status, err = p.service.status(asking, handle)
	default:
		if status, err = statusCommand.Ask(asking, peer, handle); err != nil {
			err = attach.Explain(peer, err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.statusCalls.Remove(call); err != nil {
		return Status{}, cmp.Or(p.obstacle(), p.lost, err)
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
	ctx, cancel := context.WithTimeout(ctx, lagPatience) // for all together
	defer cancel()
	for _, handle := range handles {
		if status, err := s.status(ctx, handle); err == nil { // else it was closed just now
			list = append(list, status)
		}
	}
	slices.SortFunc(list, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Ref.Name, b.Ref.Name), slices.Compare(a.Ref.ID[:], b.Ref.ID[:]))
	})
	return list, nil
}

func (s *Service) status(ctx context.Context, handle uint64) (status Status, err error) {
	d, _ := s.find(handle)
	if d == nil {
		return Status{}, attach.ErrMasterClosed
	}
	var standbys []*registration
	err = d.do(func(_ *tracker.Tracker, now time.Time) {
		status = d.describe(now)
		status.History = d.history()
		for _, s := range d.standbys {
			standbys = append(standbys, s.registration)
		}
	})
	status.Standbys = askStandbys(ctx, standbys, status.Round-1)
	return status, err
}

// askStandbys asks on demand, so that a round needs no answer from them.
func askStandbys(ctx context.Context, standbys []*registration, last uint64) []StandbyInfo {
	if len(standbys) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	infos := make([]StandbyInfo, len(standbys))
	var calls sync.WaitGroup
	for i, reg := range standbys {
		infos[i] = StandbyInfo{Node: reg.Node, Name: reg.Name}
		if remote, ok := reg.to.(*remoteParticipant); ok {
			calls.Go(func() {
				known, err := mirrorCommand.Ask(ctx, remote.Peer, remote.Number)
				if infos[i].Silent = err != nil; err == nil {
					infos[i].Lag = last - min(known, last)
				}
			})
		}
	}
	calls.Wait()
	return infos
}

// describe gives all but the history. The caller holds d.mu.
func (d *driver) describe(now time.Time) Status {
	status := Status{
		Ref:   Ref{ID: d.entry.ID, Name: d.entry.Name, Version: d.origin.Version(d.tracker.Head())},
		Epoch: d.origin.Epoch, Grace: d.origin.Grace, Master: d.master.ID(), Tracker: d.service.node.ID(), Time: wall(now),
	}
	status.Round, status.Height = d.tracker.Open()
	for _, r := range slices.SortedFunc(maps.Keys(d.registrations), func(a, b *registration) int { return cmp.Compare(a.number, b.number) }) {
		p := ParticipantInfo{Number: r.number, Node: r.Node, Name: r.Name, Late: r.Late()}
		switch v, since := r.Waits(); {
		case v != 0:
			p.Version, p.Since = d.origin.Version(v), wall(since)
			status.Waiting = append(status.Waiting, p)
		case r.Member():
			status.Missing = append(status.Missing, p)
		case !r.master && !slices.ContainsFunc(d.standbys, func(s *standby) bool { return s.registration == r }):
			status.Idle = append(status.Idle, p)
		}
	}
	for _, r := range slices.SortedFunc(maps.Values(d.absent), func(a, b *registration) int { return cmp.Compare(a.Name, b.Name) }) {
		if r.Member() {
			status.Missing = append(status.Missing, ParticipantInfo{Node: r.Node, Name: r.Name})
		}
	}
	return status
}

func (d *driver) history() (rounds []RoundInfo) {
	for _, r := range d.tracker.Records() {
		arrivals := make([]Arrival, len(r.Arrivals))
		for i, a := range r.Arrivals {
			arrivals[i] = Arrival{a.Who.Owner.(*registration).number, a.Who.Node, a.Who.Name, wall(a.Time)}
		}
		round := Round{d.origin.Version(r.Version), r.Number, wall(r.Time), len(arrivals), slices.Clone(r.Dropped)}
		rounds = append(rounds, RoundInfo{round, arrivals})
	}
	return rounds
}
