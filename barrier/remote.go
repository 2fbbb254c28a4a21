package barrier

import (
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/plane"
	"github.com/collage/collage/internal/tracker"
	"github.com/collage/collage/internal/wire"
	"github.com/collage/collage/object"
)

// Each message starts with the participant's number on its own node.
// All are urgent, so they keep their order and wait behind no commit.
const (
	// To the tracker.
	kindJoin     = wire.BarrierKinds + iota + 1 // handle, version
	kindEnter                                   // version, ticket, round seen, break seen
	kindWithdraw                                //
	kindAsk                                     // ticket
	kindLeave                                   //

	// To a participant.
	kindCommitted // first version, heights
	kindReleased  // version, number, time, entered, dropped
	kindRefused   // ticket, break, reason
	kindNewest    // ticket
	kindEnded     // error
)

// An address is a participant's number, and the node at the other end of its messages.
type address struct {
	peer   *plane.Peer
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
	l.peer.Urgent(kindEnter, l.begin(new([64]byte)).Uint(e.Version).Uint(e.Ticket).Uint(e.SeenRound).Uint(e.SeenBreak))
}

func (l *remoteLine) withdraw()         { l.peer.Urgent(kindWithdraw, l.begin(new([64]byte))) }
func (l *remoteLine) ask(ticket uint64) { l.peer.Urgent(kindAsk, l.begin(new([64]byte)).Uint(ticket)) }
func (l *remoteLine) leave()            { l.peer.Urgent(kindLeave, l.begin(new([64]byte))) }

// hearLine passes a remoteLine's message on to the seat.
func hearLine(s *seat, kind wire.Kind, r *wire.Reader) {
	switch kind {
	case kindEnter:
		if e := (tracker.Entry{Version: r.Uint(), Ticket: r.Uint(), SeenRound: r.Uint(), SeenBreak: r.Uint()}); r.Err() == nil {
			s.enter(e)
		}
	case kindWithdraw:
		s.withdraw()
	case kindAsk:
		s.ask(r.Uint())
	case kindLeave:
		s.leave()
	}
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
	f := e.begin(new([64]byte)).Uint(r.Version).Uint(r.Number).Int(r.Time.UnixNano()).Count(r.Entered).Count(len(r.Dropped))
	for _, id := range r.Dropped {
		f = f.ID(id)
	}
	e.peer.Urgent(kindReleased, f)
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
	case kindReleased:
		round := tracker.Round{Version: r.Uint(), Number: r.Uint(), Time: time.Unix(0, r.Int())}
		round.Entered = r.Below(tracker.MaxParticipants + 2)
		for range r.Count(len(uuid.UUID{})) {
			round.Dropped = append(round.Dropped, r.ID())
		}
		if r.Err() == nil {
			b.released(&round)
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
