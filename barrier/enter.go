package barrier

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/service/barrier/tracker"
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

// Enter waits until a round of the participant's version is full, and returns that round.
// When ctx ends it withdraws; if the round was released meanwhile, the next Enter returns it.
func (b *Barrier) Enter(ctx context.Context) (Round, error) {
	round, _, err := b.enterWith(ctx, "")
	return round, err
}

func (b *Barrier) enterWith(ctx context.Context, value string) (Round, []tracker.Value, error) {
	r, err := b.participant.Enter(ctx, value)
	if err != nil {
		return Round{}, nil, fmt.Errorf("enter %v: %w", b.participant.Entry(), err)
	}
	return roundOf(r), r.Values, nil
}

func roundOf(r tracker.Round) Round {
	return Round{object.Version(r.Version), r.Number, r.Time, r.Entered, r.Dropped}
}
