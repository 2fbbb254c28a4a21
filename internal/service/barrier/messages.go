package barrier

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/barrier/tracker"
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

// MaxValue is how many bytes the value of an entry may take.
const MaxValue = 1024

// The largest release has to fit one frame. Each participant adds at most its value, and 64 bytes
// for its node, a dropped node, its number and the lengths. If it did not fit, this would not compile.
const _ = uint(link.MaxNotice - (tracker.MaxParticipants+2)*(MaxValue+64))

// toTracker is what a participant says. It is a registration on the same node, or a remoteTracker.
type toTracker interface {
	join(version uint64)
	enter(e tracker.Entry)
	withdraw()
	ask(ticket uint64)
	commit(ticket uint64, height int)
	leave()
}

// toParticipant is what a tracker says. It is a binding on the same node, or a remoteParticipant.
type toParticipant interface {
	committed(first uint64, heights []int)
	released(r *tracker.Round)
	refused(r tracker.Refusal)
	newest(ticket uint64)
	decided(ticket, version uint64, err error)
	ended(err error)
}

// begin starts a message in space, which is on the caller's stack.
func begin(at attach.Address, space *[64]byte) wire.Fields {
	return wire.Fields(space[:0]).Uint(at.Number)
}
