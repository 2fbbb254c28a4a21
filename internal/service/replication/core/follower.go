package core

import (
	"cmp"
	"errors"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
)

// A follower is what a replica needs to outlive its master.
type follower struct {
	standby bool
	origin  *Origin   // of the version that the value holds
	first   Version   // its first number
	asked   uuid.UUID // the object of the present subscription
	resumes uint64    // counts the subscriptions that no call has started

	// What has arrived before the present subscription's changes. Each subscription adds its snapshot, if only
	// an empty one, so that the value's origin changes at the right step.
	earlier []Step
	bytes   int64 // of the changes among them
	// The last step that was queued there or handed out.
	tipObject uuid.UUID
	tip       Version

	acknowledged Version
	promoting    bool
	reported     bool // a call has run since the master was lost
}

// Follows reports whether the replica outlives its master.
func (r *Replica) Follows() bool { return r.follower != nil }

// Origin is that of the version that a follower's value holds.
func (r *Replica) Origin() *Origin { return r.follower.origin }

// Restarted reports whether the master is of another object than the value.
func (r *Replica) Restarted() bool {
	return r.follower != nil && r.follower.origin.Object != r.follower.asked
}

// NeedsMaster reports whether the driver has to find the name's master, and call Resume.
// A standby does so also when it has fallen behind, as no call may come to mend that.
func (r *Replica) NeedsMaster() bool {
	f := r.follower
	if f == nil || r.state != stopped || r.version == 0 || f.promoting {
		return false
	}
	return r.MasterGone() != nil || f.standby && errors.Is(r.cause, fault.ErrGone)
}

// Resume is Subscribe for a follower's next master. It keeps what has arrived, and asks to go on from there.
func (r *Replica) Resume(master Peer, q Request) {
	f := r.follower
	r.salvage()
	if r.Offer(Step{}); f.tipObject == q.Object && f.bytes <= r.cfg.Backlog {
		r.Offer(Step{Version: f.tip})
		q.Resume = r.cfg.Mode == Stream
	}
	r.Subscribe(master, q)
	f.resumes++
	r.newer = 0
}

// Fail ends a search for the next master.
func (r *Replica) Fail(cause error) { r.cause = cause }

func (r *Replica) salvage() {
	for r.changes.Ready() > 0 {
		s := r.popChange()
		r.follower.earlier, r.follower.bytes = append(r.follower.earlier, s), r.follower.bytes+cost(len(s.Data.Data))
	}
}

// queue takes the snapshot that starts a subscription.
func (f *follower) queue(s Step) {
	last := len(f.earlier) - 1
	if len(s.Data.Data) > 0 {
		f.drop()
	} else if last >= 0 && f.earlier[last].Snapshot && len(f.earlier[last].Data.Data) == 0 {
		f.earlier = f.earlier[:last]
	}
	f.earlier, f.tipObject, f.tip = append(f.earlier, s), s.Origin.Object, s.Version
}

func (f *follower) pop() Step {
	s := f.earlier[0]
	if f.earlier[0], f.earlier = (Step{}), f.earlier[1:]; !s.Snapshot {
		f.bytes -= cost(len(s.Data.Data))
	}
	return s
}

// rising keeps the value's version from going back, as it would after a master that lacked one of its versions.
// Such a step goes by its second number.
func (r *Replica) rising(s Step) Step {
	f := r.follower
	if f == nil {
		return s
	}
	switch o := cmp.Or(s.Origin, f.origin); {
	case o.Object != f.origin.Object || s.Version > r.version:
	case s.Snapshot && (len(s.Data.Data) == 0 || s.Version == r.version):
		s.first, s.Version = s.Version, r.version
	default:
		s.first = s.Version
		s.Version, _ = positionOf(&o.Lineage, s.Version)
	}
	return s
}

func (f *follower) drop() {
	for _, s := range f.earlier {
		s.Data.Release()
	}
	f.earlier, f.bytes = nil, 0
}

// pending counts the steps that can be applied without a wait.
func (r *Replica) pending() int {
	if r.follower == nil {
		return r.changes.Ready()
	}
	return r.changes.Ready() + len(r.follower.earlier)
}

// masterless reports that a follower has nothing to apply, and nobody to wait for.
func (r *Replica) masterless() bool {
	return r.follower != nil && r.state == stopped && r.pending() == 0 && r.MasterGone() != nil
}

func (r *Replica) acknowledge() {
	if f := r.follower; f != nil && f.standby && !f.promoting && r.receives() && r.arrived() > f.acknowledged {
		f.acknowledged = r.arrived()
		r.master.Urgent(KindReceived, r.scratch.begin(r.number).Uint(uint64(f.acknowledged)))
	}
}

// Promoting is the Goal of a standby's promotion. It acknowledges no more, as the master would
// pass on what the successor lacks. After it come Close, or else KeepStanding.
func (r *Replica) Promoting() Goal {
	r.follower.promoting = true
	return Goal{aim: toArrived, steps: r.pending(), Patience: Quiet}
}

// KeepStanding follows a promotion that has failed.
func (r *Replica) KeepStanding() {
	r.follower.promoting = false
	r.acknowledge()
}
