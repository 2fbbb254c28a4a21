package core

import (
	"cmp"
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
	Origin   *Origin // of a follower's snapshot

	first Version // the content's first number, if Version is another
}

// ReplicaConfig says how a replica keeps up with its master.
type ReplicaConfig struct {
	Mode            Mode
	MaxVersions     uint64
	Backlog         int64 // bytes of changes that it holds at most
	Follow, Standby bool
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

	origin   *Origin   // of the last subscription that has had its snapshot
	follower *follower // nil unless it outlives its master

	newer   Version // that a Latest replica has been told of
	ticket  uint64  // numbers the questions for the master's newest version
	newest  Version // the answer to the last
	scratch scratch
}

// NewReplica returns one that has yet to subscribe.
func NewReplica(cfg ReplicaConfig) *Replica {
	r := &Replica{cfg: cfg, origin: noOrigin}
	if cfg.Follow {
		r.follower = &follower{standby: cfg.Standby, origin: noOrigin}
	}
	return r
}

// FirstNumber is Version, unless that is a second number for the same content.
func (r *Replica) FirstNumber() Version {
	if r.follower != nil {
		return r.follower.first
	}
	return r.version
}

// VersionAt gives the number by which the application knows one of the master's positions.
func (r *Replica) VersionAt(position Version) Version { return versionAt(&r.origin.Lineage, position) }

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
	replaced := r.number
	if master != r.master || !master.Supports(wire.FeatureResubscribe) {
		r.unsubscribe()
		replaced = 0
	}
	switch {
	case q.Ranked:
		master.Notify(KindRankedSubscribe, q.append(r.scratch.begin(replaced).Bool(q.Resume).Bool(r.cfg.Standby)))
	case replaced != 0:
		master.Notify(KindResubscribe, q.append(r.scratch.begin(replaced)))
	default:
		master.Notify(KindSubscribe, q.append(r.scratch[:0]))
	}
	r.discard()
	r.changes = reorder.Buffer[buffer.Slice]{}
	r.master, r.number, r.state, r.cause, r.last = master, q.Number, subscribed, nil, 0
	if r.floor = max(r.version, First); q.Version.IsNumber() {
		r.floor = q.Version
	}
	if f := r.follower; f != nil {
		if f.asked, f.acknowledged, f.reported = q.Object, 0, false; r.version != 0 {
			r.floor = First // the next master may count lower
		}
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
		if r.state = closed; r.follower != nil {
			r.follower.drop()
		}
	}
}

// arrived is the last version of the unbroken run from the snapshot on, or zero before the snapshot.
func (r *Replica) arrived() Version { return Version(r.changes.Last()) }

func (r *Replica) receives() bool { return r.state == subscribed || r.state == ending }

func (r *Replica) awaitsSnapshot() bool { return r.receives() && r.arrived() == 0 }

// Snapshot takes a snapshot at a position, and reports whether it has retained data. The origin may be nil.
func (r *Replica) Snapshot(position Version, origin *Origin, data buffer.Slice) (retained bool) {
	f := r.follower
	if !r.awaitsSnapshot() || position < First || f == nil && position < r.version {
		return false
	}
	if origin == nil && f != nil {
		origin = new(Origin)
	}
	r.origin = cmp.Or(origin, noOrigin)
	s := Step{Version: r.VersionAt(position), Snapshot: true}
	switch offered, inherited := positionOf(&r.origin.Lineage, r.offered.Version); {
	case len(data.Data) > 0:
		s.Data, retained = data.Retain(), true
	case r.offered.Version != 0 && inherited && offered == position:
		s.Data = r.offered.Data.Retain()
	default:
		r.stop(fmt.Errorf("the master sent version %d without its data", s.Version))
		return false
	}
	if f == nil {
		r.snapshot = s
	} else {
		r.origin.Object, s.Origin = f.asked, r.origin
		f.queue(s)
	}
	r.Offer(Step{})
	r.changes.SkipTo(uint64(position), r.drop)
	if position < r.floor {
		r.overflow()
	}
	r.acknowledge()
	r.checkEnd()
	return retained
}

// popChange takes the next change. There must be one that is ready.
func (r *Replica) popChange() Step {
	s := Step{Version: r.VersionAt(r.arrived() + 1 - Version(r.changes.Ready())), Data: r.changes.Pop()}
	if r.bytes -= cost(len(s.Data.Data)); r.follower != nil {
		r.follower.tip = s.Version
	}
	return s
}

// Change takes a KindChange, and retains data if it needs it.
func (r *Replica) Change(v Version, data buffer.Slice) {
	if !r.receives() || v <= r.floor || !r.changes.Wants(uint64(v)) {
		return
	}
	r.bytes += cost(len(data.Data))
	r.changes.Add(uint64(v), data.Retain())
	// Two changes of any size are allowed.
	for r.backlog() > r.cfg.Backlog && r.changes.Len() > 2 {
		if r.arrived() != 0 {
			r.overflow()
			break
		}
		// These may be for another replica on the feed, and older than the snapshot.
		oldest, change := r.changes.PopEarly()
		r.floor = max(r.floor, Version(oldest))
		r.drop(change)
	}
	r.acknowledge()
	r.checkEnd()
}

// backlog counts what came before the present subscription only once that has gone on from it.
func (r *Replica) backlog() int64 {
	if r.follower != nil && r.arrived() != 0 {
		return r.bytes + r.follower.bytes
	}
	return r.bytes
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
	if r.cfg.Standby { // it must not lose what it has acknowledged, until it has the next snapshot
		r.salvage()
	}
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
