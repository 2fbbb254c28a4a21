package barrier

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A remoteTracker sends to a tracker on another node.
type remoteTracker struct {
	attach.Address
	handle uint64
}

func (t *remoteTracker) join(q joining) {
	f := begin(t.Address, new([64]byte)).Uint(t.handle).Uint(q.version)
	if q.ranked {
		t.Peer.Urgent(kindRankedJoin, f.Uint(uint64(q.role)).Uint(q.serial).Bool(q.again))
	} else {
		t.Peer.Urgent(kindJoin, f)
	}
}

func (t *remoteTracker) say(kind wire.Kind, fields []byte) {
	t.Peer.Urgent(kind, append(begin(t.Address, new([64]byte)), fields...))
}

func (t *remoteTracker) enter(e tracker.Entry) {
	f := begin(t.Address, new([64]byte)).Uint(e.Version).Uint(e.Ticket).Uint(e.SeenRound).Uint(e.SeenBreak)
	if e.Frame != (tracker.Frame{}) {
		t.Peer.Urgent(kindEnterFrame, f.ID(e.Frame.Object).Uint(e.Frame.Version).Bool(e.Leads))
		return
	}
	if e.Value != "" {
		f = f.Text(e.Value)
	}
	t.Peer.Urgent(kindEnter, f)
}

func (t *remoteTracker) commit(ticket uint64, height int) {
	t.Peer.Urgent(kindCommit, begin(t.Address, new([64]byte)).Uint(ticket).Count(height))
}

func (t *remoteTracker) withdraw() { t.Peer.Urgent(kindWithdraw, begin(t.Address, new([64]byte))) }
func (t *remoteTracker) ask(ticket uint64) {
	t.Peer.Urgent(kindAsk, begin(t.Address, new([64]byte)).Uint(ticket))
}
func (t *remoteTracker) leave() { t.Peer.Urgent(kindLeave, begin(t.Address, new([64]byte))) }

// receive reads what a remoteTracker has sent.
func (reg *registration) receive(kind wire.Kind, r *wire.Reader) error {
	switch kind {
	case kindEnter, kindEnterFrame:
		e := tracker.Entry{Version: r.Uint(), Ticket: r.Uint(), SeenRound: r.Uint(), SeenBreak: r.Uint()}
		if kind == kindEnterFrame {
			e.Frame, e.Leads = tracker.Frame{Object: r.ID(), Version: r.Uint()}, r.Bool()
		} else if len(r.Rest()) > 0 {
			e.Value = r.Text()
		}
		if r.Err() != nil || len(e.Value) > MaxValue {
			return wire.ErrMalformed
		}
		reg.enter(e)
	case kindCommit:
		ticket, height := r.Uint(), r.Below(tracker.MaxParticipants+1)
		if CheckHeight(height) != nil {
			return wire.ErrMalformed
		}
		reg.commit(ticket, height)
	case kindRecall:
		if round := readWholeRound(r); r.Err() == nil {
			reg.recall(round)
		}
	case kindWithdraw:
		reg.withdraw()
	case kindAsk:
		reg.ask(r.Uint())
	case kindLeave:
		reg.leave()
	}
	return r.Err()
}
