package core

import (
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/reorder"
)

// A state is what a replica expects of its subscription.
type state uint8

const (
	unsubscribed state = iota // it has not had one yet
	subscribed                // a snapshot comes, and then whatever its mode asks for
	ending                    // the master has named the last version, which is still on its way
	stopped                   // nothing more is taken; once what has arrived is applied, Sync reports the cause
	closed
)

// A Step takes a replica's value to a version.
type Step struct {
	Version Version
	// Snapshot says that Data is no change. A snapshot without Data is of the version that the value holds.
	Snapshot bool
	Data     buffer.Slice
}

// ReplicaConfig says how a replica follows its master.
type ReplicaConfig struct {
	Mode        Mode
	MaxVersions uint64
	Backlog     int64 // bytes of changes that it holds at most
}

// A Replica holds the versions that have arrived, and decides what a Sync does next.
type Replica struct {
	cfg     ReplicaConfig
	version Version // that the value holds
	master  Peer
	number  uint64 // of the subscription
	state   state
	cause   error   // why it is ending or has stopped
	last    Version // while it is ending

	offered  Step // what the master was told is here
	snapshot Step // has a version from its arrival until it is applied
	changes  reorder.Buffer[buffer.Slice]
	bytes    int64   // of the changes
	floor    Version // changes up to here are not needed, or were dropped before the snapshot came

	newer   Version // that a Latest replica has been told of
	ticket  uint64  // numbers the questions for the master's newest version
	newest  Version // the answer to the last
	scratch scratch
}

// NewReplica returns one that has yet to subscribe.
func NewReplica(cfg ReplicaConfig) *Replica { return &Replica{cfg: cfg} }

// Version is the one that the value holds.
func (r *Replica) Version() Version { return r.version }

// Mode is that of its configuration.
func (r *Replica) Mode() Mode { return r.cfg.Mode }

// Closed reports whether Close was called.
func (r *Replica) Closed() bool { return r.state == closed }

// MasterGone returns why the master is gone, or nil.
func (r *Replica) MasterGone() error {
	if r.cause != nil && errors.Is(r.cause, fault.ErrMasterGone) {
		return r.cause
	}
	return nil
}

// Offer tells the next subscription's master of a snapshot that is here, and takes it over.
func (r *Replica) Offer(s Step) {
	r.offered.Data.Release()
	r.offered = s
}

// Subscribe starts afresh from a snapshot, in place of any earlier subscription.
// It fills in what the request takes from the replica's configuration and state.
func (r *Replica) Subscribe(master Peer, q Request) {
	q.Mode, q.MaxVersions, q.Held = r.cfg.Mode, r.cfg.MaxVersions, r.offered.Version
	if master == r.master && master.Supports(wire.FeatureResubscribe) {
		master.Notify(KindResubscribe, q.append(r.scratch.begin(r.number)))
	} else {
		r.unsubscribe()
		master.Notify(KindSubscribe, q.append(r.scratch[:0]))
	}
	r.discard()
	r.changes = reorder.Buffer[buffer.Slice]{}
	r.master, r.number, r.state, r.cause, r.last = master, q.Number, subscribed, nil, 0
	if r.floor = max(r.version, First); q.Version.IsNumber() {
		r.floor = q.Version
	}
}

func (r *Replica) unsubscribe() {
	if fetched := r.cfg.Mode == Once && r.arrived() != 0; r.state != unsubscribed && !fetched {
		r.master.Notify(KindUnsubscribe, r.scratch.begin(r.number))
	}
}

// Close ends the subscription.
func (r *Replica) Close() {
	if r.state != closed {
		r.unsubscribe()
		r.discard()
		r.Offer(Step{})
		r.state = closed
	}
}

// arrived is the last version of the unbroken run from the snapshot on, or zero before the snapshot.
func (r *Replica) arrived() Version { return Version(r.changes.Last()) }

func (r *Replica) receives() bool { return r.state == subscribed || r.state == ending }

func (r *Replica) awaitsSnapshot() bool { return r.receives() && r.arrived() == 0 }

// Snapshot takes a KindSnapshot, and reports whether it has retained data.
func (r *Replica) Snapshot(v Version, data buffer.Slice) (retained bool) {
	if !r.awaitsSnapshot() || v < max(r.version, First) {
		return false
	}
	switch retained = len(data.Data) > 0; {
	case retained:
		r.snapshot = Step{v, true, data.Retain()}
	case r.offered.Version == v:
		r.snapshot = Step{v, true, r.offered.Data.Retain()}
	default:
		r.stop(fmt.Errorf("the master sent version %d without its data", v))
		return false
	}
	r.Offer(Step{})
	r.changes.SkipTo(uint64(v), r.drop)
	if v < r.floor {
		r.overflow()
	}
	r.checkEnd()
	return retained
}

// Change takes a KindChange, and retains data if it needs it.
func (r *Replica) Change(v Version, data buffer.Slice) {
	if !r.receives() || v <= r.floor || !r.changes.Wants(uint64(v)) {
		return
	}
	r.bytes += cost(len(data.Data))
	r.changes.Add(uint64(v), data.Retain())
	// Two changes of any size are allowed.
	for r.bytes > r.cfg.Backlog && r.changes.Len() > 2 {
		if r.arrived() != 0 {
			r.overflow()
			break
		}
		// These may be for another replica on the feed, and older than the snapshot.
		oldest, change := r.changes.PopEarly()
		r.floor = max(r.floor, Version(oldest))
		r.drop(change)
	}
	r.checkEnd()
}

// Receive handles a notice from the master. The subscription's number has been read.
func (r *Replica) Receive(kind wire.Kind, fields *wire.Reader) {
	switch number := fields.Uint(); {
	case fields.Err() != nil || r.state == closed:
	case kind == KindEnd:
		r.end(max(r.last, Version(number)), fault.Read(fields))
	case kind == KindNewer:
		r.newer = max(r.newer, Version(number))
	case kind == KindNewest && number == r.ticket:
		r.newest = Version(fields.Uint())
	}
}

// Lost follows the last message from the master's node, so whatever was still on its way never comes.
func (r *Replica) Lost(cause error) {
	if r.state != closed {
		r.end(0, cause)
	}
}

func (r *Replica) end(last Version, cause error) {
	if r.last = last; r.receives() {
		r.state = ending
	}
	r.blame(cause)
	r.checkEnd()
}

// blame keeps the master's end above any other cause, as no snapshot mends that.
func (r *Replica) blame(cause error) {
	if r.MasterGone() == nil {
		r.cause = cause
	}
}

func (r *Replica) checkEnd() {
	if r.state == ending && r.arrived() >= r.last {
		r.state = stopped
	}
}

// overflow keeps a snapshot that is not applied yet, or a fast master could never be mapped.
func (r *Replica) overflow() {
	r.stop(fmt.Errorf("%w: more than Limits.Backlog (%d bytes) was waiting; sync to Newest", fault.ErrGone, r.cfg.Backlog))
}

// stop drops the changes, and has the master send no more.
func (r *Replica) stop(cause error) {
	if r.receives() {
		r.master.Notify(KindPause, r.scratch.begin(r.number))
	}
	r.changes.Clear(r.drop)
	r.state = stopped
	r.blame(cause)
}

func (r *Replica) discard() {
	r.changes.Clear(r.drop)
	r.snapshot.Data.Release()
	r.snapshot = Step{}
}

func (r *Replica) drop(change buffer.Slice) {
	r.bytes -= cost(len(change.Data))
	change.Release()
}
