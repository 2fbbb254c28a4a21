package barrier

import (
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier"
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

type optionFunc func(*barrier.Config) error

func (optionFunc) option() {}

// Name lets other nodes map the barrier with [object.Named].
func Name(name string) Option {
	return optionFunc(func(c *barrier.Config) error {
		c.Name = name
		return directory.CheckName(name)
	})
}

// Elastic makes a barrier that goes on without missing members. Only the first round of each version waits for the
// full height. Later rounds wait for the current members.
//
// A member that is lost or closed is dropped at once. When half of the members have entered a round, the others
// have the time grace to enter, and are dropped if they don't. [Round] lists them in Dropped. A participant that
// enters becomes a member again.
func Elastic(grace time.Duration) Option {
	return optionFunc(func(c *barrier.Config) error {
		if c.Grace = grace; grace <= 0 {
			return fmt.Errorf("Elastic(%v) needs a positive grace", grace)
		}
		return nil
	})
}

// StartWithin limits how long the first round of an [Elastic] barrier waits for the full height: until d after its
// first entry. So a wall can start with a tile absent. It applies to the first round of each version.
func StartWithin(d time.Duration) Option {
	return optionFunc(func(c *barrier.Config) error {
		if c.StartWithin = d; d <= 0 {
			return fmt.Errorf("StartWithin(%v) needs a positive time", d)
		}
		return nil
	})
}

// TrackOn has a peer count the entries, so that rounds do not pass through the master's node.
// The peer's program need do nothing, but one built with the first release has to import this package. New
// waits for its answer for at most PeerTimeout.
// The end of either the master or that node is [object.ErrMasterGone].
func TrackOn(p *co.Peer) Option {
	return optionFunc(func(c *barrier.Config) error {
		if p == nil {
			return errors.New("TrackOn needs a peer, and got nil")
		}
		c.Tracker = node.PeerOf(p)
		return nil
	})
}
