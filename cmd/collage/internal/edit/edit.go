// Package edit changes a field of an object whose type it does not know, through a writable replica.
package edit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// An Edit is one change. Its errors have the exit code that fits them.
type Edit struct {
	Ref      object.Ref
	Path     string
	Value    func(old any) (any, error)
	Add      bool          // the path's last key may be new
	AddHint  string        // how the user asks for that
	Patience time.Duration // for the master to take it

	held, want any
}

// Run offers the change within the context finding, and returns the first version that has it.
// Had says that the field had that value already.
func (e *Edit) Run(ctx, finding context.Context, node *co.Node) (ref object.Ref, had bool, err error) {
	replica, err := object.Map(finding, node, e.Ref, &e.held, object.Writable())
	if err != nil {
		return ref, false, err
	}
	defer replica.Close()
	old, missing := plain.Pick(e.held, e.Path)
	if missing != nil && !e.Add {
		return ref, false, &cli.ExitError{Code: cli.NotFound, Err: fmt.Errorf("%w (%s makes a new key)", missing, e.AddHint)}
	}
	if e.want, err = e.Value(old); err != nil {
		return ref, false, err
	}
	had = missing == nil && plain.Holds(old, e.want)
	if had && !isContainer(e.want) {
		return replica.Ref(), true, nil
	}
	if e.held, err = plain.Set(e.held, e.Path, e.want, e.Add); err != nil {
		return ref, false, &cli.ExitError{Code: cli.Failed, Err: fmt.Errorf("cannot set %s: %w", e.Path, err)}
	}
	if err := replica.Commit(finding); err != nil {
		return ref, false, err
	}
	if ref, err = e.await(ctx, node, replica); !errors.Is(err, context.DeadlineExceeded) {
		return ref, false, err
	}
	if had {
		return replica.Ref(), true, nil
	}
	return ref, false, &cli.ExitError{Code: cli.TimedOut, Err: fmt.Errorf(
		"the master of %v has not taken the change within %v: it may take none to that field, or the value may not fit its type", e.Ref, e.Patience)}
}

// isContainer is true of values that plain.Holds may take for equal although they lack keys.
func isContainer(v any) bool {
	switch v.(type) {
	case nil, []any, map[string]any:
		return true
	}
	return false
}

func (e *Edit) await(ctx context.Context, node *co.Node, replica *object.Replica) (object.Ref, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Patience)
	defer cancel()
	for ctx.Err() == nil {
		_, err := replica.Sync(ctx, object.Next)
		if errors.Is(err, object.ErrType) { // a Packer's changes need its type
			e.held = nil
			if replica, err = object.Map(ctx, node, replica.Ref().At(object.Head), &e.held, object.Latest()); err == nil {
				defer replica.Close()
			}
		}
		if err != nil {
			return object.Ref{}, err
		}
		if got, err := plain.Pick(e.held, e.Path); err == nil && plain.Holds(got, e.want) || err != nil && plain.Holds(nil, e.want) {
			return replica.Ref(), nil
		}
	}
	return object.Ref{}, ctx.Err()
}
