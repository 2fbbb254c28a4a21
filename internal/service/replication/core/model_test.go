package core_test

import (
	"errors"
	"fmt"
	"net"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/replication/core"
)

// The model: a value is its version's number, and a replica may miss a version only for a reason
// that the schedule has given it.

// content is what stands for a snapshot or a change.
type content struct {
	version                          core.Version
	snapshot, narrowed, unnarrowable bool
}

func (w *world) encode(c content, padding int) *buffer.Buffer {
	b := buffer.Copy(append(wire.Fields{}.Uint(uint64(c.version)).Bool(c.snapshot).Bool(c.narrowed).Bool(c.unnarrowable), make([]byte, padding)...))
	w.buffers = append(w.buffers, b.Retain())
	return b
}

func parse(data []byte) content {
	r := wire.Read(data)
	return content{core.Version(r.Uint()), r.Bool(), r.Bool(), r.Bool()}
}

// A reason is why a replica may be told ErrGone.
type reason uint8

const (
	overflowed reason = 1 << iota
	stalled
	tooLarge
	unnarrowable
	misfit
)

var (
	errClosed = fmt.Errorf("%w: closed", fault.ErrMasterGone)
	errLost   = fmt.Errorf("%w: lost", fault.ErrMasterGone)
	errMisfit = errors.New("misfit")
)

type replica struct {
	*core.Replica
	*link
	name        string
	mode        core.Mode
	maxVersions uint64
	selection   []string

	value   core.Version
	slot    uint64
	numbers map[uint64]bool // of all its subscriptions
	mapped  bool
	refused bool // the master has ended one of its subscriptions
	closed  bool

	// Of the present subscription.
	number, feed uint64
	began        core.Version // the master's newest, when it was sent
	beganBytes   int64
	start        core.Version // of its snapshot, once that has arrived
	servedAt     core.Version // the master's newest, by then
	loaded       bool
	ended        bool
	received     map[core.Version]int // changes that are not applied
	excuses      reason

	// Of the present call.
	calling  bool
	goal     core.Goal
	target   core.Version
	from     core.Version // the value, when it began
	newest   core.Version // the master's, when it began
	applying *core.Step
}

func (r *replica) snapshotArrives(v core.Version) {
	if r.start != 0 {
		return
	}
	r.start, r.servedAt = v, r.master.Newest()
	r.checkOverflow()
}

func (r *replica) changeArrives(v core.Version, size int) {
	if v > r.value && (r.applying == nil || v != r.applying.Version) {
		r.received[v] = size
	}
	if r.start != 0 {
		r.checkOverflow()
	}
}

// checkOverflow counts only the changes that the replica needs.
func (r *replica) checkOverflow() {
	var bytes int64
	count := 0
	for v, size := range r.received {
		if v > max(r.start, r.value) {
			bytes, count = bytes+int64(size)+128, count+1
		}
	}
	if bytes > r.backlog && count > 2 {
		r.excuses |= overflowed
	}
}

func (r *replica) checkSubscribe() {
	if r.number != 0 && !r.loaded && !r.ended && r.excuses&misfit == 0 {
		r.fail("%s gives up a snapshot that it has not applied", r.name)
	}
}

func (r *replica) checkStep(s core.Step) {
	want := content{version: s.Version, snapshot: s.Snapshot, narrowed: r.selection != nil}
	got := parse(s.Data.Data)
	got.unnarrowable = false
	switch {
	case !s.Snapshot && (s.Version != r.value+1 || !r.loaded):
		r.fail("%s at version %d is to apply change %d", r.name, r.value, s.Version)
	case s.Snapshot && s.Version < r.value:
		r.fail("%s is to go back from version %d to %d", r.name, r.value, s.Version)
	case s.Snapshot && r.mapped && r.mode == core.Stream && r.target != core.Newest:
		r.fail("%s passes over versions in a Sync to %d", r.name, r.target)
	case s.Snapshot && len(s.Data.Data) == 0:
		if r.seen["held"]++; s.Version != r.value {
			r.fail("%s at version %d is taken to hold %d", r.name, r.value, s.Version)
		}
	case got != want:
		r.fail("%s is to apply %+v as %+v", r.name, got, want)
	}
}

func (r *replica) checkSuccess() {
	var ok bool
	switch t := r.target; {
	case !r.mapped && t.IsNumber():
		ok = r.value == t
	case !r.mapped && t == core.Head, t == core.Newest:
		ok = r.value >= r.newest
	case t == core.Next && r.mode == core.Stream:
		ok = r.value == r.from+1
	case t == core.Next:
		ok = r.value > r.from
	case t.IsNumber() && r.mode == core.Stream:
		ok = r.value == max(t, r.from)
	default:
		ok = r.value >= max(r.from, core.First) && (!t.IsNumber() || r.value >= t)
	}
	if !ok {
		r.fail("%s went from version %d to %d for %d, with the master at %d", r.name, r.from, r.value, r.target, r.newest)
	}
}

func (r *replica) checkFailure(err error) {
	// The master gives up on one that takes too long to catch up.
	slow := r.committed-r.beganBytes > r.backlog && r.master.Newest()-r.began > 2
	refetching := r.mapped && !r.loaded && r.target != core.Newest && r.mode == core.Stream
	var ok bool
	switch {
	case errors.Is(err, net.ErrClosed):
		ok = r.closed
	case errors.Is(err, errLost):
		ok = r.lost
	case errors.Is(err, fault.ErrMasterGone):
		complete := r.mode != core.Stream || !r.loaded || r.value == r.master.Newest()
		ok = r.world.closed && (complete || r.excuses != 0 || slow || r.lost)
	case errors.Is(err, errMisfit):
		ok = r.excuses&misfit != 0
	case errors.Is(err, fault.ErrTooLarge):
		ok = r.excuses&tooLarge != 0
	case errors.Is(err, fault.ErrOverloaded):
		ok = r.start == 0
	case errors.Is(err, fault.ErrGone):
		ok = r.excuses != 0 || slow || refetching || !r.mapped && r.target.IsNumber() && r.target < r.master.Oldest()
		if r.excuses == overflowed {
			r.seen["overflow"]++
		}
	}
	if !ok {
		r.fail("%s at version %d of %d has no cause for: %v", r.name, r.value, r.master.Newest(), err)
	}
}

// checkStanding holds at every moment.
func (r *replica) checkStanding() {
	if !r.mapped || r.closed || r.lost || r.world.closed || r.mode == core.Once {
		return
	}
	if s := r.subscribers[r.number]; r.maxVersions > 0 && s != nil && !s.Dropped() && r.loaded && r.master.Newest() > r.servedAt {
		if uint64(r.master.Newest()-r.value) > r.maxVersions {
			r.fail("%s is at version %d of %d, and may be %d behind", r.name, r.value, r.master.Newest(), r.maxVersions)
		}
	}
	if r.Supports(wire.FeatureResubscribe) {
		count := 0
		for s := range r.master.Subscribers() {
			if s.Mapped() && s.Slot == r.slot && s.Feed.Peer == r.link {
				count++
			}
		}
		if count > 1 || count == 0 && !r.refused {
			r.fail("a command would reach %s %d times", r.name, count)
		}
	}
}
