package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// heights is a participant's versions. Participant.mu guards it.
type heights struct {
	started      bool // with its present tracker
	origin       *origin
	version      uint64 // a position in that origin's lineage
	number       uint64 // by which the application knows it
	height       int
	arrived      uint64
	ahead        []int // the heights up to arrived; the oldest go when a participant never syncs
	versionWaits waits // by version, and for the start by 0

	next        int // from SetHeight
	asked       uint64
	answers     map[uint64]*answer // by ticket: those that calls wait for
	ticketWaits waits
}

// An answer is the tracker's, to a commit or to an ask for the newest version.
type answer struct {
	given   bool
	version uint64
	err     error
}

// Version is the one whose rounds the participant enters, with its height.
func (p *Participant) Version() (version uint64, height int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.number, p.height
}

// SetHeight sets the height of the version that the master's next Commit makes.
func (p *Participant) SetHeight(height int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := errors.Join(p.checkMaster(), CheckHeight(height)); err != nil {
		return err
	}
	p.next = height
	return nil
}

// Commit makes a version with the height that was set, unless that is unchanged.
func (p *Participant) Commit(ctx context.Context) (uint64, error) {
	err := ctx.Err()
	p.mu.Lock()
	defer p.mu.Unlock()
	height := p.next
	if err = errors.Join(p.checkMaster(), err); err != nil || height == 0 {
		return p.number, err
	}
	a, err := p.request(ctx, func(t toTracker, ticket uint64) { t.commit(ticket, height) })
	if err != nil {
		return p.number, err
	}
	return p.origin.Version(a.version), a.err
}

// Ping is for tests. It waits for an answer from the tracker, which follows every version that was made before it.
func (p *Participant) Ping(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.request(ctx, toTracker.ask)
	return err
}

// request is called with p.mu held, and lets it go to talk to the tracker and to wait.
// A follower asks each next tracker, until one answers.
func (p *Participant) request(ctx context.Context, send func(t toTracker, ticket uint64)) (*answer, error) {
	if p.answers == nil {
		p.answers = map[uint64]*answer{}
	}
	p.asked++
	ticket, a := p.asked, &answer{}
	p.answers[ticket] = a
	defer delete(p.answers, ticket)
	for sentTo := uint64(0); !a.given; {
		err := p.obstacle()
		switch t := p.tracker; {
		case err != nil:
		case p.lost != nil || sentTo == p.attachment.Number:
			err = p.ticketWaits.wait(ctx, ticket, &p.mu, p.sleeper)
		case p.trackerPeer.Congested(): // the caller may give up and ask again before the link has carried this
			err = p.paused.Wait(ctx, &p.mu, link.Pause{})
		default:
			sentTo = p.attachment.Number
			p.mu.Unlock()
			send(t, ticket)
			p.mu.Lock()
		}
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (p *Participant) onAnswer(ticket, version uint64, err error) {
	if a := p.answers[ticket]; a != nil {
		*a = answer{true, version, err}
		p.ticketWaits.wake(ticket)
	}
}

// Sync moves the participant towards version v, and returns where it is then.
func (p *Participant) Sync(ctx context.Context, v uint64) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.sync(ctx, v)
	return p.number, err
}

func (p *Participant) sync(ctx context.Context, v uint64) error {
	if p.closed {
		return p.obstacle()
	}
	switch v {
	case wire.Oldest:
		return nil
	case wire.Next:
		v = p.number + 1
	case wire.Head:
		if p.arrived == p.version {
			return p.obstacle()
		}
		return p.moveTo(p.arrived)
	case wire.Newest:
		_, err := p.request(ctx, toTracker.ask)
		return errors.Join(err, p.moveTo(p.arrived))
	}
	return p.syncTo(ctx, v)
}

func (p *Participant) awaitStart(ctx context.Context) error {
	for !p.started {
		if p.closed {
			return p.obstacle()
		}
		if p.end != nil {
			return p.end
		}
		if err := p.versionWaits.wait(ctx, 0, &p.mu, p.sleeper); err != nil {
			return err
		}
	}
	return nil
}

// syncTo also ends when a follower has come to another barrier, as v was not one of its versions.
func (p *Participant) syncTo(ctx context.Context, v uint64) error {
	for id := p.entry.ID; p.entry.ID == id && p.number < v; {
		position, inherited := p.origin.Position(min(v, 1<<63))
		if !inherited {
			position++
		}
		if p.arrived >= position {
			return p.moveTo(position)
		}
		err := p.obstacle()
		if err == nil {
			err = p.versionWaits.wait(ctx, position, &p.mu, p.sleeper)
		}
		if err != nil {
			return errors.Join(err, p.moveTo(min(position, p.arrived)))
		}
	}
	return nil
}

func (p *Participant) moveTo(v uint64) error {
	if v <= p.version {
		return nil
	}
	if p.arrived-v >= uint64(len(p.ahead)) {
		return fmt.Errorf("%w: %d is more than %d behind; sync to Newest", fault.ErrGone, p.origin.Version(v), len(p.ahead))
	}
	i := len(p.ahead) - 1 - int(p.arrived-v)
	p.version, p.height, p.ahead = v, p.ahead[i], p.ahead[i+1:]
	// It takes the second number if the first would go back, from a version that this master lacks.
	if number := p.origin.Version(v); number >= p.number {
		p.number = number
	} else {
		p.number = v
	}
	return nil
}

// start begins with a tracker. Of an earlier one of the same barrier, the version's number and the rounds count on.
func (p *Participant) start() {
	if p.entry.ID != p.joining.ID {
		p.number, p.seenRound, p.round = 0, 0, tracker.Round{}
	}
	p.started, p.entry, p.origin, p.seenBreak = true, p.joining, p.told, 0
	p.version, p.ahead = 0, nil
}

// onCommitted takes the heights of the versions from first on.
func (p *Participant) onCommitted(first uint64, heights []int) {
	last := first + uint64(len(heights)) - 1
	if first == 0 || last < first || p.started && first != p.arrived+1 {
		return
	}
	if !p.started {
		p.start()
	}
	p.arrived = last
	p.ahead = append(p.ahead, heights...)
	p.ahead = p.ahead[max(len(p.ahead)-tracker.MaxVersions, 0):]
	p.versionWaits.wake(0)
	for i := range heights {
		p.versionWaits.wake(first + uint64(i))
	}
	if p.master {
		first = p.arrived
	}
	if p.version == 0 || p.master {
		_ = p.moveTo(first) // it has just arrived
	}
}
