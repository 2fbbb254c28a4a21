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
	version      uint64 // 0 until it has started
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
	return p.version, p.height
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
		return p.version, err
	}
	a, err := p.request(ctx, func(ticket uint64) { p.tracker.commit(ticket, height) })
	if err != nil {
		return p.version, err
	}
	return a.version, a.err
}

// CatchUp waits for an answer from the tracker, which follows every version that was made before it.
func (p *Participant) CatchUp(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.request(ctx, p.tracker.ask)
	return err
}

// request is called with p.mu held, and lets it go to talk to the tracker and to wait.
func (p *Participant) request(ctx context.Context, send func(ticket uint64)) (*answer, error) {
	// The caller may give up and ask again before the link has carried this.
	for p.trackerPeer.Congested() {
		if err := p.obstacle(); err != nil {
			return nil, err
		}
		if err := p.paused.Wait(ctx, &p.mu, link.Pause{}); err != nil {
			return nil, err
		}
	}
	if p.answers == nil {
		p.answers = map[uint64]*answer{}
	}
	p.asked++
	ticket, a := p.asked, &answer{}
	p.answers[ticket] = a
	defer delete(p.answers, ticket)
	p.mu.Unlock()
	send(ticket)
	p.mu.Lock()
	return a, p.await(ctx, &p.ticketWaits, ticket, func() bool { return a.given })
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
	return p.version, err
}

func (p *Participant) sync(ctx context.Context, v uint64) error {
	if p.closed {
		return p.obstacle()
	}
	switch v {
	case wire.Oldest:
		return nil
	case wire.Next:
		v = p.version + 1
	case wire.Head:
		if v = p.arrived; v == p.version {
			return p.obstacle()
		}
	case wire.Newest:
		if _, err := p.request(ctx, p.tracker.ask); err != nil {
			return errors.Join(err, p.moveTo(p.arrived))
		}
		v = p.arrived
	}
	return p.syncTo(ctx, v)
}

func (p *Participant) awaitStart(ctx context.Context) error {
	return p.await(ctx, &p.versionWaits, 0, func() bool { return p.version != 0 })
}

func (p *Participant) syncTo(ctx context.Context, v uint64) error {
	err := p.await(ctx, &p.versionWaits, v, func() bool { return p.arrived >= v })
	return errors.Join(err, p.moveTo(min(v, p.arrived)))
}

func (p *Participant) moveTo(v uint64) error {
	if v <= p.version {
		return nil
	}
	if p.arrived-v >= uint64(len(p.ahead)) {
		return fmt.Errorf("%w: %d is more than %d behind; sync to Newest", fault.ErrGone, v, len(p.ahead))
	}
	i := len(p.ahead) - 1 - int(p.arrived-v)
	p.version, p.height, p.ahead = v, p.ahead[i], p.ahead[i+1:]
	return nil
}

// onCommitted takes the heights of the versions from first on.
func (p *Participant) onCommitted(first uint64, heights []int) {
	last := first + uint64(len(heights)) - 1
	if first == 0 || last < first || p.version != 0 && first != p.arrived+1 {
		return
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
