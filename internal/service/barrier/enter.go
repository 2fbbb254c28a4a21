package barrier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/wait"
)

// An entrance is a participant's side of its entries. Participant.mu guards it.
type entrance struct {
	inside    bool
	withdrew  bool // in its last entry
	ticket    uint64
	seenRound uint64
	seenBreak uint64
	round     tracker.Round   // news if its number is past seenRound
	refusal   tracker.Refusal // news if it has the present ticket
}

// Enter waits for a round. The value is encoded, or empty for a plain entry.
func (p *Participant) Enter(ctx context.Context, value string) (tracker.Round, error) {
	round, _, err := p.enter(ctx, tracker.Entry{Value: value})
	return round, err
}

// EnterFrame is Enter for a frame lock. It waits for no next master.
func (p *Participant) EnterFrame(ctx context.Context, frame tracker.Frame, leads bool) (tracker.Round, tracker.Outcome, error) {
	return p.enter(ctx, tracker.Entry{Frame: frame, Leads: leads})
}

func (p *Participant) enter(ctx context.Context, e tracker.Entry) (tracker.Round, tracker.Outcome, error) {
	err := ctx.Err()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inside {
		return tracker.Round{}, tracker.Missed, fault.ErrBusy
	}
	outcome := tracker.Missed
	if err == nil {
		p.inside = true
		outcome, err = p.await(ctx, e)
		p.inside = false
	}
	if err != nil || outcome != tracker.Counted {
		return tracker.Round{}, outcome, err
	}
	p.seenRound = p.round.Number
	return p.round, outcome, nil
}

var errNoFrames = fmt.Errorf("%w: its tracker runs an older release, which has no frame lock", errors.ErrUnsupported)

// await is called with p.mu held, and lets it go to talk to the tracker and to wait.
// A follower enters again at each next tracker.
func (p *Participant) await(ctx context.Context, e tracker.Entry) (tracker.Outcome, error) {
	// Only entries that give up can come faster than the link carries them, so no other is held back.
	for p.withdrew && p.round.Number <= p.seenRound && p.obstacle() == nil && p.trackerPeer.Congested() {
		if err := p.paused.Wait(ctx, &p.mu, link.Pause{}); err != nil {
			return tracker.Missed, err
		}
	}
	p.withdrew = false
	p.ticket++
	framed := e.Frame != tracker.Frame{}
	var err error
	for sentTo := uint64(0); ; {
		t, due := p.tracker, p.lost == nil && sentTo != p.attachment.Number
		switch {
		case p.round.Number > p.seenRound && (sentTo != 0 || !p.closed):
			return tracker.Counted, nil
		case p.refusal.Ticket == p.ticket:
			return p.refused()
		case p.obstacle() != nil:
			return tracker.Missed, p.obstacle()
		case framed && p.lost != nil:
			return tracker.Missed, p.lost
		case framed && !p.trackerPeer.Supports(wire.FeatureFailover):
			return tracker.Missed, errNoFrames
		case err != nil:
			if p.withdrew = sentTo == p.attachment.Number && p.lost == nil; p.withdrew {
				p.mu.Unlock()
				t.withdraw()
				p.mu.Lock()
			}
			return tracker.Missed, err
		case due:
			sentTo = p.attachment.Number
			e.Version, e.Ticket, e.SeenRound, e.SeenBreak = p.version, p.ticket, p.seenRound, p.seenBreak
		}
		p.mu.Unlock()
		if due {
			t.enter(e)
		}
		err = p.service.node.Wait(ctx, p.ready, &p.pace)
		p.mu.Lock()
	}
}

func (p *Participant) refused() (tracker.Outcome, error) {
	switch r := p.refusal; {
	case r.Outcome != tracker.Counted:
		return r.Outcome, nil
	case r.Break == 0:
		return tracker.Missed, fmt.Errorf("%w: version %d; sync, and enter again", fault.ErrStale, p.number)
	default:
		p.seenBreak = r.Break
		return tracker.Missed, fmt.Errorf("%w: %s", fault.ErrBroken, r.Reason)
	}
}

func (p *Participant) onReleased(r *tracker.Round) {
	if r.Number > p.round.Number {
		p.round = *r
		p.round.Time, p.round.Dropped = wall(r.Time), slices.Clone(r.Dropped)
		if p.round.Version = p.origin.Version(r.Version); r.Version == p.version {
			p.round.Version = p.number
		}
		wait.Signal(p.ready)
	}
}

func (p *Participant) onRefused(r tracker.Refusal) {
	if r.Ticket == p.ticket {
		p.refusal = r
		wait.Signal(p.ready)
	}
}

// wall drops the monotonic reading, which other nodes do not get.
func wall(t time.Time) time.Time { return time.Unix(0, t.UnixNano()) }
