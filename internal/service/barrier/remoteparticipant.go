package barrier

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A remoteParticipant sends to a participant on another node.
type remoteParticipant struct{ attach.Address }

func (p *remoteParticipant) committed(first uint64, heights []int) {
	p.Peer.Urgent(kindCommitted, appendHeights(begin(p.Address, new([64]byte)).Uint(first), heights))
}

func (p *remoteParticipant) released(r *tracker.Round) {
	p.Peer.Urgent(kindReleased, appendRound(begin(p.Address, new([64]byte)), r))
}

func (p *remoteParticipant) tell(kind wire.Kind, fields []byte) {
	p.Peer.Urgent(kind, append(make(wire.Fields, 0, 128).Uint(p.Number), fields...))
}

func (p *remoteParticipant) decided(ticket, v uint64, err error) {
	f := begin(p.Address, new([64]byte)).Uint(ticket).Uint(v).Bool(err != nil)
	if err != nil {
		f = fault.Append(f, err)
	}
	p.Peer.Urgent(kindDecided, f)
}

func (p *remoteParticipant) refused(r tracker.Refusal) {
	p.Peer.Urgent(kindRefused, begin(p.Address, new([64]byte)).Uint(r.Ticket).Uint(r.Break).Text(r.Reason))
}

func (p *remoteParticipant) newest(ticket uint64) {
	p.Peer.Urgent(kindNewest, begin(p.Address, new([64]byte)).Uint(ticket))
}

func (p *remoteParticipant) ended(err error) {
	p.Peer.Urgent(kindEnded, fault.Append(begin(p.Address, new([64]byte)), err))
}

// receive reads what a remoteParticipant has sent.
func (b binding) receive(from *node.Peer, kind wire.Kind, r *wire.Reader) {
	switch kind {
	case kindCommitted:
		if first, heights := r.Uint(), readHeights(r); r.Err() == nil {
			b.committed(first, heights)
		}
	case kindDecided:
		var err error
		ticket, v := r.Uint(), r.Uint()
		if r.Bool() {
			err = fault.Read(r)
		}
		if r.Err() == nil {
			b.decided(ticket, v, err)
		}
	case kindTracking:
		b.tracking(r.Uint())
	case kindReferred:
		to := &referral{node: r.ID(), addresses: from.Resolve(r.Texts(wire.MaxAddresses)), handle: r.Uint()}
		if r.Err() == nil {
			b.ended(to)
		}
	case kindRefused:
		if refusal := (tracker.Refusal{Ticket: r.Uint(), Break: r.Uint(), Reason: r.Text()}); r.Err() == nil {
			b.refused(refusal)
		}
	case kindOrigin:
		if o, round := readOrigin(r), r.Uint(); r.Err() == nil {
			b.apply(func(p *Participant) { p.told, p.trackerRound = o, round })
		}
	case kindMirror:
		b.apply(func(p *Participant) { p.onMirror(r) })
	case kindSwapped:
		if round := readWholeRound(r); r.Err() == nil {
			b.released(&round)
		}
	case kindSkipped:
		if refusal := (tracker.Refusal{Ticket: r.Uint(), Outcome: tracker.Outcome(r.Below(int(tracker.Shown) + 1))}); r.Err() == nil {
			b.refused(refusal)
		}
	case kindNewest:
		b.newest(r.Uint())
	case kindEnded:
		b.ended(fault.Read(r))
	}
}
