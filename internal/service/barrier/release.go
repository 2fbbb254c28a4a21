package barrier

import (
	"time"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

func appendRound(f wire.Fields, r *tracker.Round) wire.Fields {
	f = f.Uint(r.Version).Uint(r.Number).Int(r.Time.UnixNano()).Count(r.Entered).Count(len(r.Dropped))
	for _, id := range r.Dropped {
		f = f.ID(id)
	}
	return f
}

func appendValues(f wire.Fields, values []tracker.Value) wire.Fields {
	f = f.Count(len(values))
	for _, v := range values {
		f = f.ID(v.Node).Text(v.Data)
	}
	return f
}

func appendWholeRound(f wire.Fields, r *tracker.Round) wire.Fields {
	return appendValues(appendRound(f, r), r.Values).ID(r.Frame.Object).Uint(r.Frame.Version).Bool(r.Partial)
}

func readRound(r *wire.Reader) tracker.Round {
	round := tracker.Round{Version: r.Uint(), Number: r.Uint(), Time: time.Unix(0, r.Int())}
	round.Entered = r.Below(tracker.MaxParticipants + 2)
	for range r.Below(tracker.MaxParticipants + 1) {
		round.Dropped = append(round.Dropped, r.ID())
	}
	return round
}

func readValues(r *wire.Reader, round *tracker.Round) {
	for range r.Below(round.Entered + 1) {
		if round.Values = append(round.Values, tracker.Value{Node: r.ID(), Data: r.Text()}); len(round.Values[len(round.Values)-1].Data) > MaxValue {
			r.Fail() // a successor passes it on, and it has to fit
		}
	}
}

func readWholeRound(r *wire.Reader) tracker.Round {
	round := readRound(r)
	readValues(r, &round)
	round.Frame = tracker.Frame{Object: r.ID(), Version: r.Uint()}
	round.Partial = r.Bool()
	return round
}

// A batch holds a round with values until all its recipients are known, so that the values
// cross each link once. A copy for each participant could overflow the link's queue.
type batch struct {
	round tracker.Round
	to    map[*node.Peer][]uint64
}

func (b *batch) add(to attach.Address, r *tracker.Round) {
	if b.to == nil {
		b.to = map[*node.Peer][]uint64{}
	}
	b.round, b.to[to.Peer] = *r, append(b.to[to.Peer], to.Number)
}

func (b *batch) flush() {
	if len(b.to) == 0 {
		return
	}
	round := appendValues(appendRound(nil, &b.round), b.round.Values)
	var f wire.Fields
	for peer, numbers := range b.to {
		f = append(f[:0].Uint(numbers[0]), round...).Count(len(numbers) - 1)
		for _, n := range numbers[1:] {
			f = f.Uint(n)
		}
		if b.round.Partial && peer.Supports(wire.FeatureFailover) {
			f = f.Bool(true)
		}
		peer.Urgent(kindReleased, f)
	}
	clear(b.to)
}

// onReleased passes a round on to each participant that it names.
func (s *Service) onReleased(at attach.Address, r *wire.Reader) {
	round, numbers := readRound(r), []uint64{at.Number}
	if len(r.Rest()) > 0 {
		readValues(r, &round)
		for range r.Below(round.Entered) {
			numbers = append(numbers, r.Uint())
		}
		round.Partial = len(r.Rest()) > 0 && at.Peer.Supports(wire.FeatureFailover) && r.Bool()
	}
	for _, at.Number = range numbers {
		if p, ok := s.participants.Get(at); ok && r.Err() == nil {
			binding{p, at.Number}.released(&round)
		}
	}
}
