package barrier

import (
	"time"

	"github.com/google/uuid"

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
	round := appendRound(nil, &b.round).Count(len(b.round.Values))
	for _, v := range b.round.Values {
		round = round.ID(v.Node).Text(v.Data)
	}
	var f wire.Fields
	for peer, numbers := range b.to {
		f = append(f[:0].Uint(numbers[0]), round...).Count(len(numbers) - 1)
		for _, n := range numbers[1:] {
			f = f.Uint(n)
		}
		peer.Urgent(kindReleased, f)
	}
	clear(b.to)
}

// onReleased passes a round on to each participant that it names.
func (s *Service) onReleased(at attach.Address, r *wire.Reader) {
	round := tracker.Round{Version: r.Uint(), Number: r.Uint(), Time: time.Unix(0, r.Int())}
	round.Entered = r.Below(tracker.MaxParticipants + 2)
	for range r.Count(len(uuid.UUID{})) {
		round.Dropped = append(round.Dropped, r.ID())
	}
	further := 0
	if len(r.Rest()) > 0 {
		for range r.Below(round.Entered + 1) {
			round.Values = append(round.Values, tracker.Value{Node: r.ID(), Data: r.Text()})
		}
		further = r.Below(round.Entered)
	}
	for ; r.Err() == nil; further-- {
		if p, ok := s.participants.Get(at); ok {
			binding{p, at.Number}.released(&round)
		}
		if further == 0 {
			return
		}
		at.Number = r.Uint()
	}
}
