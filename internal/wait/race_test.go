package wait_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/collage/collage/internal/wait"
)

func TestRace(t *testing.T) {
	// A try is s for silent, f for failing at once, w for working, and l for working though it is ended.
	for _, c := range []struct {
		tries             string
		winner, discarded int
		took              time.Duration
	}{
		{"w", 0, 0, 0},
		{"ffw", 2, 0, 0},
		{"ssww", 2, 0, 2 * wait.Stagger},
		{"lw", 1, 1, wait.Stagger},
		{"ff", -1, 0, 0},
		{"sf", -1, 0, time.Minute},
		{"", -1, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began, discarded := time.Now(), 0
			got, winner, errs := wait.Race[int]{
				Tries:   len(c.tries),
				Discard: func(int) { discarded++ },
				Try: func(ctx context.Context, i int) (int, error) {
					if c.tries[i] == 's' || c.tries[i] == 'l' {
						<-ctx.Done()
					}
					if c.tries[i] == 's' || c.tries[i] == 'f' {
						return 0, errors.New("no")
					}
					return i, nil
				},
			}.Run(ctx)
			if winner != c.winner || got != max(winner, 0) || discarded != c.discarded || time.Since(began) != c.took ||
				winner < 0 && slices.Contains(errs, nil) {
				t.Errorf("%q: try %d won after %v, %d were discarded, and the errors are %v", c.tries, winner, time.Since(began), discarded, errs)
			}
		})
	}
}
