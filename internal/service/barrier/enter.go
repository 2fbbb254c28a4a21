package barrier

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	err := ctx.Err()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inside {
		return tracker.Round{}, fault.ErrBusy
	}
	if err == nil {
		p.inside = true
		err = p.enter(ctx, value)
		p.inside = false
	}
	if err != nil {
		return tracker.Round{}, err
	}
	p.seenRound = p.round.Number
	return p.round, nil
}

// enter is called with p.mu held, and lets it go to talk to the tracker and to wait.
func (p *Participant) enter(ctx context.Context, value string) error {
	// Only entries that give up can come faster than the link carries them, so no other is held back.
	for p.withdrew && p.round.Number <= p.seenRound && p.obstacle() == nil && p.trackerPeer.Congested() {
		if err := p.paused.Wait(ctx, &p.mu, link.Pause{}); err != nil {
			return err
		}
	}
	p.withdrew = false
	p.ticket++
	entry := tracker.Entry{Version: p.version, Ticket: p.ticket, SeenRound: p.seenRound, SeenBreak: p.seenBreak, Value: value}
	var waitErr error
	for sent := false; ; sent = true {
		switch {
		case p.round.Number > p.seenRound && (sent || !p.closed):
			return nil
		case p.refusal.Ticket == p.ticket && p.refusal.Break != 0:
			p.seenBreak = p.refusal.Break
			return fmt.Errorf("%w: %s", fault.ErrBroken, p.refusal.Reason)
		case p.refusal.Ticket == p.ticket:
			return fmt.Errorf("%w: version %d; sync, and enter again", fault.ErrStale, entry.Version)
		case p.obstacle() != nil:
			return p.obstacle()
		case waitErr != nil:
			p.withdrew = true
			p.mu.Unlock()
			p.tracker.withdraw()
			p.mu.Lock()
			return waitErr
		}
		p.mu.Unlock()
		if !sent {
			p.tracker.enter(entry)
		}
		waitErr = p.service.node.Wait(ctx, p.ready, &p.pace)
		p.mu.Lock()
	}
}

func (p *Participant) onReleased(r *tracker.Round) {
	if r.Number > p.round.Number {
		p.round = *r
		p.round.Time, p.round.Dropped = wall(r.Time), slices.Clone(r.Dropped)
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
