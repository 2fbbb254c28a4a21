// Package attach is how a replica, a barrier's participant and a queue's consumer get a master and lose it.
package attach

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// ErrMasterClosed is what a master that has been closed tells those who are attached to it, or try to be.
var ErrMasterClosed = fmt.Errorf("%w: it was closed", fault.ErrMasterGone)

// Lost is the error for a master whose node is gone, or that is superseded.
func Lost(cause error) error { return fmt.Errorf("%w: %w", fault.ErrMasterGone, cause) }

// IsGone reports whether err means that the master was closed, lost or superseded.
func IsGone(err error) bool { return err != nil && errors.Is(err, fault.ErrMasterGone) }

// Explain makes the failure of a command to a master whose node is gone say so.
func Explain(master *node.Peer, err error) error {
	if master.Err() != nil && errors.Is(err, fault.ErrPeerLost) {
		return Lost(err)
	}
	return err
}

// A Target is the master that a Map asks for.
type Target struct {
	directory.Key
	Numbered bool // it asks for a version by its number
}

// A name outlives its master, but an id and a version's number are one master's.
// Only a successor, which has superseded that, may have them too.
func (t Target) outlives(gone error) bool {
	return t.ID == uuid.Nil && !t.Numbered || errors.Is(gone, fault.ErrSuperseded)
}

// Open finds the masters of targets, which must be of one kind, and calls join with them. If join finds
// one gone whose name may get another, it starts again. Join must then have undone its work.
// An error comes with the index of the target that it is about, or -1 if it names that itself.
func Open(
	ctx context.Context, n *node.Node, kind directory.Kind, targets []Target, join func([]directory.Found) (failed int, err error),
) (failed int, err error) {
	keys := make([]directory.Key, len(targets))
	for i, t := range targets {
		keys[i] = t.Key
	}
	var gone error // why the last master that had the name was of no use
	for {
		found, err := directory.Of(n).Find(ctx, keys...)
		if gone != nil && errors.Is(err, fault.ErrNotFound) {
			err = fmt.Errorf("%w (before that: %s)", err, gone.Error())
		}
		if err != nil {
			return -1, err
		}
		for i, f := range found {
			if f.Kind != kind {
				return i, fmt.Errorf("%w: that is the %v, not %s", fault.ErrType, f.Entry, withArticle(kind))
			}
		}
		// A master that is superseded between the two steps has left no trace on its node, and passes for closed.
		if failed, gone = join(found); !IsGone(gone) || !targets[failed].outlives(gone) && !directory.Of(n).AnySuperseded(found[failed]) {
			return failed, gone
		}
		if err := ctx.Err(); err != nil {
			return failed, fmt.Errorf("%w: %w (before that: %s)", fault.ErrNotFound, err, gone.Error())
		}
	}
}

func withArticle(kind directory.Kind) string {
	if kind == directory.Object {
		return "an object"
	}
	return "a " + kind.String()
}
