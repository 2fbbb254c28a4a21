package barrier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/wait"
	"github.com/collage/collage/object"
)

// A Round is the same for all who left together.
type Round struct {
	Version object.Version
	Number  uint64    // counts the barrier's releases from 1
	Time    time.Time // the tracker's clock at the release: a frame time for all
	Entered int
	Dropped []co.ID // by an elastic barrier, in this round
}

// An entrance is a participant's side of its entries. Barrier.mu guards it.
type entrance struct {
	inside    bool
	ticket    uint64
	seenRound uint64
	seenBreak uint64
	round     Round           // news if its number is past seenRound
	values    []tracker.Value // of round
	refusal   tracker.Refusal // news if it has the present ticket
}

// Enter waits until a round of the participant's version is full, and returns that round.
// When ctx ends it withdraws; if the round was released meanwhile, the next Enter returns it.
func (b *Barrier) Enter(ctx context.Context) (Round, error) {
	round, _, err := b.enterWith(ctx, "")
	return round, err
}

func (b *Barrier) enterWith(ctx context.Context, value string) (Round, []tracker.Value, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inside {
		return Round{}, nil, fmt.Errorf("enter %v: %w", b.entry, ErrBusy)
	}
	b.inside = true
	err := b.enter(ctx, value)
	b.inside = false
	if err != nil {
		return Round{}, nil, fmt.Errorf("enter %v: %w", b.entry, err)
	}
	b.seenRound = b.round.Number
	return b.round, b.values, nil
}

// enter is called with b.mu held, and lets it go to talk to the tracker and to wait.
func (b *Barrier) enter(ctx context.Context, value string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.ticket++
	entry := tracker.Entry{Version: uint64(b.version), Ticket: b.ticket, SeenRound: b.seenRound, SeenBreak: b.seenBreak, Value: value}
	var waitErr error
	for sent := false; ; sent = true {
		switch {
		case b.round.Number > b.seenRound && (sent || !b.closed):
			return nil
		case b.refusal.Ticket == b.ticket && b.refusal.Break != 0:
			b.seenBreak = b.refusal.Break
			return fmt.Errorf("%w: %s", ErrBroken, b.refusal.Reason)
		case b.refusal.Ticket == b.ticket:
			return fmt.Errorf("%w: version %d; sync, and enter again", ErrStale, entry.Version)
		case b.obstacle() != nil:
			return b.obstacle()
		case waitErr != nil:
			b.mu.Unlock()
			b.line.withdraw()
			b.mu.Lock()
			return waitErr
		}
		b.mu.Unlock()
		if !sent {
			b.line.enter(entry)
		}
		waitErr = b.service.node.Wait(ctx, b.ready, &b.pace)
		b.mu.Lock()
	}
}

func (b *Barrier) released(r *tracker.Round) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Number > b.round.Number {
		// Without the monotonic reading, so that the master's Time equals the others'.
		b.round = Round{object.Version(r.Version), r.Number, time.Unix(0, r.Time.UnixNano()), r.Entered, slices.Clone(r.Dropped)}
		b.values = r.Values
		wait.Signal(b.ready)
	}
}

func (b *Barrier) refused(r tracker.Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Ticket == b.ticket {
		b.refusal = r
		wait.Signal(b.ready)
	}
}
