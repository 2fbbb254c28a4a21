package core

import (
	"fmt"
	"net"

	"github.com/collage/collage/internal/fault"
)

// An aim is when a Goal is reached.
type aim uint8

const (
	toVersion  aim = iota // the value holds the target
	toSnapshot            // a snapshot has been applied
	toNewest              // the value holds a version that was the master's newest after the call began
	toReport              // at once, with the reason if there can be no further version
)

// A Goal is one call of Map or Sync. All the work that it causes belongs to the Replica,
// so a call that gives up leaves it to the next.
type Goal struct {
	// Outgrown says that the value wants other members of a group than it was sent.
	Outgrown bool

	aim     aim
	target  Version
	asked   bool  // for the master's newest version
	fetched bool  // the subscription was started for this call
	loaded  bool  // and its snapshot applied
	failure error // of a step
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
func Mapping() Goal { return Goal{aim: toSnapshot, fetched: true} }

// Syncing is the Goal of a Sync to v.
func (r *Replica) Syncing(v Version) Goal {
	switch {
	case v == Newest:
		return Goal{aim: toNewest}
	case v == Next:
		return Goal{target: r.version + 1}
	case v == Oldest:
		return Goal{}
	case v != Head:
		return Goal{target: v}
	case r.cfg.Mode == Latest && r.HasNews():
		return Goal{aim: toSnapshot}
	case r.changes.Ready() > 0:
		return Goal{target: r.arrived()}
	default:
		return Goal{aim: toReport}
	}
}

// HasNews reports whether a Sync has something to apply or to report.
func (r *Replica) HasNews() bool {
	return r.changes.Ready() > 0 || r.newer > r.version || r.obstacle() != nil
}

// obstacle is why the next change can't be applied, now or later, or nil.
func (r *Replica) obstacle() error {
	switch loading := r.awaitsSnapshot() || r.snapshot.Snapshot; {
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
		return r.version >= g.target
	case toSnapshot:
		return g.loaded
	case toNewest:
		return g.fetched && g.loaded || g.asked && r.newest != 0 && r.version >= r.newest
	default:
		return r.obstacle() == nil
	}
}

// Next says what to do for g. The caller releases the data of a step.
func (r *Replica) Next(g *Goal) (Action, Step, error) {
	// Any other goal must see every version, and a snapshot would pass over some.
	skips := g.aim == toSnapshot || g.aim == toNewest || r.cfg.Mode == Latest
	switch {
	case r.state == closed:
		return Return, Step{}, net.ErrClosed
	case r.reached(g):
		return Return, Step{}, nil
	case g.failure != nil && (!skips || g.fetched || r.MasterGone() != nil):
		return Return, Step{}, g.failure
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
			r.Offer(Step{Version: r.version})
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
		v := r.arrived() + 1 - Version(r.changes.Ready())
		change := r.changes.Pop()
		r.bytes -= cost(len(change.Data))
		return Apply, Step{Version: v, Data: change}, nil
	case r.state == stopped:
		return Return, Step{}, r.cause
	default:
		return Wait, Step{}, nil
	}
}

func (r *Replica) needsSnapshot(g *Goal) bool {
	switch {
	case r.MasterGone() != nil:
		return false
	case r.cfg.Mode == Latest && (g.aim != toVersion || r.newer > r.version):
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
		return
	}
	r.version, g.loaded = s.Version, g.loaded || s.Snapshot
	if r.cfg.MaxVersions > 0 && r.state != closed {
		r.master.Notify(KindSynced, r.scratch.begin(r.number).Uint(uint64(s.Version)))
	}
}
