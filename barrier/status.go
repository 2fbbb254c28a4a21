package barrier

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier"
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

	Epoch    uint64
	Standbys []StandbyInfo
}

// A StandbyInfo describes a [Standby], which is listed as a participant only once it has entered.
type StandbyInfo struct {
	Node   co.ID
	Name   string // the node's
	Lag    uint64 // rounds that it has yet to hear of
	Silent bool   // its node did not answer within half a second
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

var listCommand = co.NewCommand[struct{}, []Status](barrier.ListCommand)

// Status asks the tracker who waits, who is missing, and how late each tends to be.
// It works on any participant, also while another goroutine is inside Enter.
func (b *Barrier) Status(ctx context.Context) (Status, error) {
	status, err := b.participant.Status(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("status of %v: %w", b.participant.Entry(), err)
	}
	return statusOf(status), nil
}

// List gives the status of each barrier that n tracks, by name and then by ID, without taking part.
// One with [TrackOn] is listed on its tracker's node, not on its master's.
func List(ctx context.Context, n *co.Node) ([]Status, error) {
	list, err := barrier.Of(node.Of(n)).List(ctx)
	return convert(list, statusOf), err
}

// ListPeer is List for another node. One of the first release has none unless its program imports this package.
func ListPeer(ctx context.Context, p *co.Peer) ([]Status, error) {
	if p != nil && !node.PeerOf(p).Has(wire.Barriers) {
		return nil, nil
	}
	return listCommand.Call(ctx, p, struct{}{})
}

func statusOf(s barrier.Status) Status {
	return Status{
		Ref:    object.Ref{ID: s.Ref.ID, Name: s.Ref.Name, Version: object.Version(s.Ref.Version)},
		Height: s.Height, Grace: s.Grace, Master: s.Master, Tracker: s.Tracker, Time: s.Time, Round: s.Round,
		Waiting: convert(s.Waiting, participantOf), Missing: convert(s.Missing, participantOf), Idle: convert(s.Idle, participantOf),
		History: convert(s.History, roundInfoOf),
		Epoch:   s.Epoch, Standbys: convert(s.Standbys, func(s barrier.StandbyInfo) StandbyInfo { return StandbyInfo(s) }),
	}
}

func participantOf(p barrier.ParticipantInfo) Participant {
	return Participant{p.Number, p.Node, p.Name, object.Version(p.Version), p.Since, p.Late}
}

func roundInfoOf(info barrier.RoundInfo) RoundInfo {
	r := info.Round
	return RoundInfo{
		Round{object.Version(r.Version), r.Number, r.Time, r.Entered, r.Dropped},
		convert(info.Arrivals, func(a barrier.Arrival) Arrival { return Arrival(a) }),
	}
}

func convert[From, To any](list []From, f func(From) To) (converted []To) {
	for _, v := range list {
		converted = append(converted, f(v))
	}
	return converted
}
