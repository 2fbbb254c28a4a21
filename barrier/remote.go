package barrier

import (
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/object"
)

// Each message starts with the participant's number on its own node.
// All are urgent, so they keep their order and wait behind no commit.
const (
	// To the tracker.
	kindJoin     = wire.BarrierKinds + iota + 1 // handle, version
	kindEnter                                   // version, ticket, round seen, break seen; value
	kindWithdraw                                //
	kindAsk                                     // ticket
	kindLeave                                   //

	// To a participant.
	kindCommitted // first version, heights
	kindReleased  // version, number, time, entered, dropped; values, further participants
	kindRefused   // ticket, break, reason
	kindNewest    // ticket
	kindEnded     // error

	// For a tracker that is not on its master's node.
	kindTrack    // to the tracker: id, name, height, grace
	kindCommit   // to the tracker: ticket, height
	kindTracking // to the master: handle
	kindDecided  // to the master: ticket, version, whether it failed, error
	kindReferred // for a join on the master's node: the tracker's id, addresses, handle
)

// An address is a participant's number, and the node at the other end of its messages.
type address struct {
	peer   *node.Peer
	number uint64
}

// begin starts a message in room, which is on the caller's stack.
func (a address) begin(room *[64]byte) wire.Fields { return wire.Fields(room[:0]).Uint(a.number) }

// A remoteLine is a line to a tracker on another node.
type remoteLine struct {
	address
	handle uint64
}

func (l *remoteLine) join(v object.Version) {
	l.peer.Urgent(kindJoin, l.begin(new([64]byte)).Uint(l.handle).Uint(uint64(v)))
}

func (l *remoteLine) enter(e tracker.Entry) {
	f := l.begin(new([64]byte)).Uint(e.Version).Uint(e.Ticket).Uint(e.SeenRound).Uint(e.SeenBreak)
	if e.Value != "" {
		f = f.Text(e.Value)
	}
	l.peer.Urgent(kindEnter, f)
}

func (l *remoteLine) commit(ticket uint64, height int) {
	l.peer.Urgent(kindCommit, l.begin(new([64]byte)).Uint(ticket).Count(height))
}

func (l *remoteLine) withdraw()         { l.peer.Urgent(kindWithdraw, l.begin(new([64]byte))) }
func (l *remoteLine) ask(ticket uint64) { l.peer.Urgent(kindAsk, l.begin(new([64]byte)).Uint(ticket)) }
func (l *remoteLine) leave()            { l.peer.Urgent(kindLeave, l.begin(new([64]byte))) }

// hearLine passes a remoteLine's message on to the seat.
func hearLine(s *seat, kind wire.Kind, r *wire.Reader) error {
	switch kind {
	case kindEnter:
		e := tracker.Entry{Version: r.Uint(), Ticket: r.Uint(), SeenRound: r.Uint(), SeenBreak: r.Uint()}
		if len(r.Rest()) > 0 {
			e.Value = r.Text()
		}
		if r.Err() != nil || len(e.Value) > MaxValue {
			return wire.ErrMalformed
		}
		s.enter(e)
	case kindCommit:
		ticket, height := r.Uint(), r.Below(tracker.MaxParticipants+1)
		if checkHeight(height) != nil {
			return wire.ErrMalformed
		}
		s.commit(ticket, height)
	case kindWithdraw:
		s.withdraw()
	case kindAsk:
		s.ask(r.Uint())
	case kindLeave:
		s.leave()
	}
	return r.Err()
}

// A remoteEar is a participant on another node.
type remoteEar struct{ address }

func (e *remoteEar) committed(first object.Version, heights []int) {
	f := e.begin(new([64]byte)).Uint(uint64(first)).Count(len(heights))
	for _, h := range heights {
		f = f.Count(h)
	}
	e.peer.Urgent(kindCommitted, f)
}

func (e *remoteEar) released(r *tracker.Round) {
	e.peer.Urgent(kindReleased, appendRound(e.begin(new([64]byte)), r))
}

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

func (b *batch) add(to address, r *tracker.Round) {
	if b.to == nil {
		b.to = map[*node.Peer][]uint64{}
	}
	b.round, b.to[to.peer] = *r, append(b.to[to.peer], to.number)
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

// hearRelease passes a round on to each participant that it names.
func (s *service) hearRelease(at address, r *wire.Reader) {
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
		if b := s.participantAt(at); b != nil {
			b.released(&round)
		}
		if further == 0 {
			return
		}
		at.number = r.Uint()
	}
}

func (e *remoteEar) decided(ticket uint64, v object.Version, err error) {
	f := e.begin(new([64]byte)).Uint(ticket).Uint(uint64(v)).Bool(err != nil)
	if err != nil {
		f = fault.Append(f, err)
	}
	e.peer.Urgent(kindDecided, f)
}

func (e *remoteEar) refused(r tracker.Refusal) {
	e.peer.Urgent(kindRefused, e.begin(new([64]byte)).Uint(r.Ticket).Uint(r.Break).Text(r.Reason))
}

func (e *remoteEar) newest(ticket uint64) {
	e.peer.Urgent(kindNewest, e.begin(new([64]byte)).Uint(ticket))
}

func (e *remoteEar) ended(err error) {
	e.peer.Urgent(kindEnded, fault.Append(e.begin(new([64]byte)), err))
}

// hearEar passes a remoteEar's message on to the participant.
func hearEar(b *Barrier, kind wire.Kind, r *wire.Reader) {
	switch kind {
	case kindCommitted:
		first, heights := object.Version(r.Uint()), make([]int, r.Below(tracker.MaxVersions+1))
		for i := range heights {
			heights[i] = r.Below(tracker.MaxParticipants + 1)
		}
		if r.Err() == nil {
			b.committed(first, heights)
		}
	case kindDecided:
		var err error
		ticket, v := r.Uint(), object.Version(r.Uint())
		if r.Bool() {
			err = fault.Read(r)
		}
		if r.Err() == nil {
			b.decided(ticket, v, err)
		}
	case kindTracking:
		b.tracking(r.Uint())
	case kindReferred:
		to := &referral{node: r.ID(), addresses: b.tracker.Resolve(r.Texts(wire.MaxAddresses)), handle: r.Uint()}
		if r.Err() == nil {
			b.ended(to)
		}
	case kindRefused:
		if refusal := (tracker.Refusal{Ticket: r.Uint(), Break: r.Uint(), Reason: r.Text()}); r.Err() == nil {
			b.refused(refusal)
		}
	case kindNewest:
		b.newest(r.Uint())
	case kindEnded:
		b.ended(fault.Read(r))
	}
}
