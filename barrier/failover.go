package barrier

import (
	"context"
	"fmt"

	"github.com/collage/collage/internal/service/barrier"
	"github.com/collage/collage/internal/service/directory"
)

type roleOption directory.Role

func (roleOption) mapOption() {}

// Follow makes a participant outlive its master. It stays a member, and an Enter that is waiting is answered by the
// name's next master. A restarted master is a new barrier, whose versions and rounds count from 1 again.
func Follow() MapOption { return roleOption(directory.Follower) }

// Standby maps a participant that can take its master's place with [Barrier.Promote]. It implies [Follow]. A
// standby is told of each round, and need not enter.
func Standby() MapOption { return roleOption(directory.Standby) }

// Epoch ranks the masters of one name, as [object.Epoch] does.
func Epoch(n uint64) Option {
	return optionFunc(func(c *barrier.Config) error { c.Epoch = n; return nil })
}

// Epoch returns the epoch of the participant's master, or of its last master while it has none.
func (b *Barrier) Epoch() uint64 { return b.participant.Entry().Epoch }

// HasMaster reports whether the participant has a master now. With [Follow], it becomes true again when the next
// master is found.
func (b *Barrier) HasMaster() bool { return b.participant.HasMaster() }

// Promote turns a [Standby] into the master, with the same ID, name, heights and options, and tracks the barrier
// on its own node. The epoch must be higher than any that the name has had, or the error is
// [object.ErrSuperseded]. After an error it is still a standby.
//
// The members that follow stay members, and the rounds' numbers go on. If the old master entered the rounds, this
// value takes its place. The next version is much higher than the last, as after [object.Replica.Promote].
func (b *Barrier) Promote(ctx context.Context, epoch uint64) error {
	if err := b.participant.Promote(ctx, epoch); err != nil {
		return fmt.Errorf("promote %v: %w", b.participant.Entry(), err)
	}
	return nil
}
