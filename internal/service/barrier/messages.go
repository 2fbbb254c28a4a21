package barrier

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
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
	kindReleased  // version, number, time, entered, dropped; values, further participants; whether it is partial
	kindRefused   // ticket, break, reason
	kindNewest    // ticket
	kindEnded     // error

	// For a tracker that is not on its master's node.
	kindTrack    // to the tracker: id, name, height, grace
	kindCommit   // to the tracker: ticket, height
	kindTracking // to the master: handle
	kindDecided  // to the master: ticket, version, whether it failed, error
	kindReferred // for a join on the master's node: the tracker's id, addresses, handle

	// To a tracker that has wire.FeatureFailover.
	kindRankedJoin  // handle, version, role, serial, whether it has had a tracker
	kindRankedTrack // as kindTrack, then epoch and start within
	kindEnterFrame  // version, ticket, round seen, break seen, frame, whether it leads
	kindRecall      // a whole round

	// In answer to those.
	kindOrigin  // before the first kindCommitted: origin, number of the last round
	kindMirror  // to a standby: see inform
	kindSwapped // a whole round
	kindSkipped // ticket, outcome
)

// MaxValue is how many bytes the value of an entry may take.
const MaxValue = 1024

// The largest release has to fit one frame. Each participant adds at most its value, and 64 bytes
// for its node, a dropped node, its number and the lengths. If it did not fit, this would not compile.
const _ = uint(link.MaxNotice - (tracker.MaxParticipants+2)*(MaxValue+64))

// toTracker is what a participant says. It is a registration on the same node, or a remoteTracker.
type toTracker interface {
	join(q joining)
	enter(e tracker.Entry)
	withdraw()
	ask(ticket uint64)
	commit(ticket uint64, height int)
	leave()
	say(kind wire.Kind, fields []byte) // any other message
}

// toParticipant is what a tracker says. It is a binding on the same node, or a remoteParticipant.
type toParticipant interface {
	committed(first uint64, heights []int)
	released(r *tracker.Round)
	refused(r tracker.Refusal)
	newest(ticket uint64)
	decided(ticket, version uint64, err error)
	ended(err error)
	tell(kind wire.Kind, fields []byte) // any other message
}

// A joining is a participant's first message.
type joining struct {
	version uint64
	ranked  bool // it is told the tracker's origin
	role    directory.Role
	serial  uint64
	again   bool // it starts at a later version if its own is passed
}

func appendHeights(f wire.Fields, heights []int) wire.Fields {
	f = f.Count(len(heights))
	for _, h := range heights {
		f = f.Count(h)
	}
	return f
}

func readHeights(r *wire.Reader) []int {
	heights := make([]int, r.Below(tracker.MaxVersions+1))
	for i := range heights {
		if heights[i] = r.Below(tracker.MaxParticipants + 1); heights[i] == 0 {
			r.Fail()
		}
	}
	return heights
}

// begin starts a message in space, which is on the caller's stack.
func begin(at attach.Address, space *[64]byte) wire.Fields {
	return wire.Fields(space[:0]).Uint(at.Number)
}
