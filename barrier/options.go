package barrier

import (
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// These match with errors.Is, also across the wire.
var (
	// ErrBroken means that a member was lost or closed, and fewer remain than the height.
	// A later Enter waits as usual: for a replacement, or in a new version with a lower height.
	ErrBroken = fault.ErrBroken
	// ErrStale means that the participant's version is passed. Sync, and enter again.
	ErrStale = fault.ErrStale
	// ErrBusy means that another goroutine is inside Enter on the same value.
	ErrBusy = fault.ErrBusy
)

// An Option changes a new barrier.
type Option interface{ option() }

// A MapOption changes a participant.
type MapOption interface{ mapOption() }

type config struct {
	name    string
	grace   time.Duration
	tracker *node.Peer // nil for the master's node
}

type optionFunc func(*config) error

func (optionFunc) option() {}

// Name lets other nodes map the barrier with [object.Named].
func Name(name string) Option {
	return optionFunc(func(c *config) error {
		c.name = name
		return directory.CheckName(name)
	})
}

// Elastic keeps a wall running. Only each version's first round waits for the height; later ones
// wait for the current members. One that is lost, closed, or still missing grace after half of them
// have entered is dropped, and listed in Round.Dropped. Whoever enters becomes a member again.
func Elastic(grace time.Duration) Option {
	return optionFunc(func(c *config) error {
		if c.grace = grace; grace <= 0 {
			return fmt.Errorf("Elastic(%v) needs a positive grace", grace)
		}
		return nil
	})
}

// TrackOn has a peer count the entries, so that rounds do not pass through the master's node.
// The peer's program has to import this package, and do nothing else. New waits for its answer
// for at most PeerTimeout. The end of either the master or that node is [object.ErrMasterGone].
func TrackOn(p *co.Peer) Option {
	return optionFunc(func(c *config) error {
		if p == nil {
			return errors.New("TrackOn needs a peer, and got nil")
		}
		c.tracker = node.PeerOf(p)
		return nil
	})
}

func checkHeight(height int) error {
	if height < 1 || height > tracker.MaxParticipants {
		return fmt.Errorf("height %d is not between 1 and %d", height, tracker.MaxParticipants)
	}
	return nil
}
