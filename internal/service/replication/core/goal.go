package core

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
)

// An aim is when a Goal is reached.
type aim uint8

const (
	toVersion  aim = iota // the value holds the target
	toSnapshot            // a snapshot has been applied
	toNewest              // the value holds a version that was the master's newest after the call began
	toReport              // at once, with the reason if there can be no further version
	toArrived             // a follower has applied the steps that it had when the call began
)

// A Patience is what a follower's Goal does while there is no master.
type Patience uint8

// The patiences.
const (
	Patient   Patience = iota // it waits for the next
	Impatient                 // it fails
	Quiet                     // it returns without an error
)

// A Goal is one call of Map or Sync. All the work that it causes belongs to the Replica,
// so a call that gives up leaves it to the next.
type Goal struct {
	// Outgrown says that the value wants other members of a group than it was sent.
	Outgrown bool
	Patience Patience

	aim     aim
	target  Version
	asked   bool  // for the master's newest version
	fetched bool  // the subscription was started for this call
	loaded  bool  // and its snapshot applied
	failure error // of a step

	// Of a follower:
	object  uuid.UUID // whose version the target is
	steps   int       // that are left
	resumes uint64    // as the follower counted them when the call last looked
}

// An Action is what the driver does next for a Goal.
type Action uint8

// The actions.
const (
	Return    Action = iota // with the error, which may be nil
	Apply                   // the step, and pass the outcome to Applied
	Wait                    // until a message has arrived
	Subscribe               // to the Head
)

var errRefetching = fmt.Errorf("%w: a Sync to Newest was cut short, and must be repeated", fault.ErrGone)

// Mapping is the Goal that follows a replica's first Subscribe.
func Mapping() Goal { return Goal{aim: toSnapshot, fetched: true, Patience: Impatient} }

// Syncing is the Goal of a Sync to v.
func (r *Replica) Syncing(v Version) Goal {
	g, f := r.goal(v), r.follower
	if f == nil {
		return g
	}
	if g.object, g.resumes = f.origin.Object, f.resumes; v.IsNumber() {
		g.object = f.asked
	} else if v == Head {
		g.Patience = Quiet
	}
	return g
}

func (r *Replica) goal(v Version) Goal {
	switch {
	case v == Newest:
		return Goal{aim: toNewest}
	case v == Next:
		return Goal{target: r.version + 1}
	case v == Oldest:
		return Goal{}
	case v != Head:
		return Goal{target: r.firstNumber(v)}
	case r.follower != nil && r.pending() > 0:
		return Goal{aim: toArrived, steps: r.pending()}
	case r.cfg.Mode == Latest && (r.toldOfNewer() || r.obstacle() != nil):
		return Goal{aim: toSnapshot}
	case r.changes.Ready() > 0:
		return Goal{target: r.VersionAt(r.arrived())}
	default:
		return Goal{aim: toReport}
	}
}

// HasNews reports whether a Sync has something to apply or to report.
func (r *Replica) HasNews() bool {
	if f := r.follower; f != nil && r.masterless() {
		return !f.reported
	}
	return r.pending() > 0 || r.toldOfNewer() || r.obstacle() != nil
}

func (r *Replica) toldOfNewer() bool { return r.VersionAt(r.newer) > r.FirstNumber() }

// HasNewer reports whether a step has arrived that would change the value.
func (r *Replica) HasNewer() bool {
	return r.changes.Ready() > 0 || r.follower != nil && slices.ContainsFunc(r.follower.earlier, func(s Step) bool { return len(s.Data.Data) > 0 })
}

// firstNumber lets a Sync to a version's second number end at its first.
func (r *Replica) firstNumber(v Version) Version {
	if position, inherited := positionOf(&r.origin.Lineage, v); inherited {
		return r.VersionAt(position)
	}
	return v
}

// obstacle is why the next change can't be applied, now or later, or nil.
func (r *Replica) obstacle() error {
	switch loading := r.awaitsSnapshot() || r.snapshot.Snapshot; {
	case r.follower != nil && (r.receives() || r.pending() > 0 || r.MasterGone() != nil || r.NeedsMaster()):
		return nil
	case loading && r.MasterGone() == nil:
		return errRefetching
	case loading || r.state == stopped && r.changes.Ready() == 0:
		return r.cause
	default:
		return nil
	}
}

func (r *Replica) reached(g *Goal) bool {
	switch g.aim {
	case toVersion:
		if r.follower != nil && g.object != r.follower.origin.Object { // the target's object is gone, or has yet to be applied
			return !r.Restarted()
		}
		return r.version >= g.target
	case toArrived:
		return g.failure == nil && (g.steps <= 0 || r.pending() == 0)
	case toSnapshot:
		return g.loaded
	case toNewest:
		return g.fetched && g.loaded || g.asked && r.newest != 0 && r.FirstNumber() >= r.VersionAt(r.newest)
	default:
		return r.obstacle() == nil
	}
}

// Next says what to do for g. The caller releases the data of a step.
func (r *Replica) Next(g *Goal) (Action, Step, error) {
	// Any other goal must see every version, and a snapshot would pass over some.
	skips := g.aim == toSnapshot || g.aim == toNewest || r.cfg.Mode == Latest
	f := r.follower
	if f != nil {
		if f.reported = r.masterless(); g.resumes != f.resumes { // what it has asked for went to another master
			g.resumes, g.asked, g.fetched = f.resumes, false, false
		}
	}
	switch {
	case r.state == closed:
		return Return, Step{}, net.ErrClosed
	case r.reached(g):
		return Return, Step{}, nil
	case g.failure != nil && (!skips || g.fetched || r.MasterGone() != nil):
		return Return, Step{}, g.failure
	case f != nil && len(f.earlier) > 0:
		return Apply, r.rising(f.pop()), nil
	case r.masterless() && g.Patience == Impatient:
		return Return, Step{}, r.cause
	case r.masterless() && g.Patience == Quiet:
		return Return, Step{}, nil
	case r.masterless(), r.NeedsMaster() && r.pending() == 0:
		return Wait, Step{}, nil
	case !skips && r.obstacle() != nil:
		return Return, Step{}, r.obstacle()
	case r.snapshot.Snapshot:
		s := r.snapshot
		r.snapshot = Step{}
		return Apply, s, nil
	case r.awaitsSnapshot():
		return Wait, Step{}, nil
	case g.fetched && !g.loaded:
		return Return, Step{}, r.cause
	case skips && r.needsSnapshot(g):
		if r.Offer(Step{}); r.cause == nil && !g.Outgrown {
			r.Offer(Step{Version: r.FirstNumber()})
		}
		g.fetched, g.loaded, g.failure = true, false, nil
		return Subscribe, Step{}, nil
	}
	if g.aim == toNewest && !g.asked && r.cause == nil {
		g.asked, r.newest = true, 0
		r.ticket++
		r.master.Urgent(KindAsk, r.scratch.begin(r.number).Uint(r.ticket))
	}
	switch {
	case r.changes.Ready() > 0:
		return Apply, r.rising(r.popChange()), nil
	case r.state == stopped:
		return Return, Step{}, r.cause
	default:
		return Wait, Step{}, nil
	}
}

func (r *Replica) needsSnapshot(g *Goal) bool {
	switch {
	case r.MasterGone() != nil || r.NeedsMaster():
		return false
	case r.cfg.Mode == Latest && (g.aim != toVersion || r.toldOfNewer()):
		return true
	default:
		return r.cause != nil || g.Outgrown
	}
}

// Applied takes the outcome of a step. After an error the value still holds the version before.
func (r *Replica) Applied(g *Goal, s Step, err error) {
	if err != nil {
		if g.failure = fmt.Errorf("version %d: %w", s.Version, err); r.state != closed {
			r.stop(g.failure)
		}
		if f := r.follower; f != nil { // what was to follow builds on the step
			f.drop()
			f.tipObject, f.tip = f.origin.Object, f.first
		}
		return
	}
	r.version, g.loaded = s.Version, g.loaded || s.Snapshot
	if f := r.follower; f != nil {
		f.origin, f.first = cmp.Or(s.Origin, f.origin), cmp.Or(s.first, s.Version)
	}
	g.steps--
	if r.cfg.MaxVersions > 0 && r.state != closed && !r.Restarted() {
		r.master.Notify(KindSynced, r.scratch.begin(r.number).Uint(uint64(s.Version)))
	}
}
