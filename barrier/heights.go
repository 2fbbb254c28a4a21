package barrier

import (
	"context"
	"fmt"

	"github.com/collage/collage/object"
)

// Height returns how many participants a round of this participant's version takes.
func (b *Barrier) Height() int {
	_, height := b.participant.Version()
	return height
}

// Version returns the version whose rounds the participant enters.
func (b *Barrier) Version() object.Version {
	v, _ := b.participant.Version()
	return object.Version(v)
}

// SetHeight sets the height of the version that the master's next Commit makes.
func (b *Barrier) SetHeight(height int) error {
	if err := b.participant.SetHeight(height); err != nil {
		return fmt.Errorf("set the height of %v: %w", b.participant.Entry(), err)
	}
	return nil
}

// Commit makes a version with the height that was set, and moves the master to it.
// If the height is unchanged, it makes none and returns the current one.
//
// It returns once the tracker has the version, which takes time with [TrackOn], or when the link to
// a participant is far behind. If ctx ends before, the version may still be made; a second Commit
// then returns it, and makes no other.
func (b *Barrier) Commit(ctx context.Context) (object.Version, error) {
	v, err := b.participant.Commit(ctx)
	if err != nil {
		err = fmt.Errorf("commit %v: %w", b.participant.Entry(), err)
	}
	return object.Version(v), err
}

// Sync moves the participant to version v, or to Head, Next or Newest, as [object.Replica.Sync] does.
func (b *Barrier) Sync(ctx context.Context, v object.Version) (object.Version, error) {
	reached, err := b.participant.Sync(ctx, uint64(v))
	if err != nil {
		err = fmt.Errorf("sync %v: %w", b.participant.Entry(), err)
	}
	return object.Version(reached), err
}
