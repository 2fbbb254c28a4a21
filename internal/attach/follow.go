package attach

import (
	"context"
	"errors"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

// ErrNameless is the error of a follower whose master has no name.
var ErrNameless = errors.New("it has no name, and Follow finds the next master by name")

// A Search looks for a follower's next master, on a goroutine of its own. The client's lock guards it.
type Search struct{ cancel context.CancelFunc }

// Start ends an earlier search, and calls join for each master of the last one's name, until that gives
// no error that IsGone. Any other error goes to failed. Both check their context under the client's lock.
func (s *Search) Start(
	n *node.Node, last directory.Entry, join func(context.Context, directory.Found) error, failed func(context.Context, error),
) {
	s.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	run := func() {
		defer cancel()
		if err := search(ctx, n, last, join); err != nil {
			failed(ctx, err)
		}
	}
	if !n.Go(run) {
		go run()
	}
}

// Stop does not wait for the goroutine.
func (s *Search) Stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

func search(ctx context.Context, n *node.Node, last directory.Entry, join func(context.Context, directory.Found) error) error {
	dir, targets := directory.Of(n), []Target{{Key: directory.Key{Name: last.Name}}}
	for ctx.Err() == nil {
		if n.Context().Err() != nil {
			return node.ErrClosed
		}
		// A dial to a master that is out of reach must not delay the way to its successor.
		try, again := context.WithCancel(ctx)
		stop := context.AfterFunc(n.Context(), again)
		watch, err := dir.Watch(last.Name, dir.Claim(last.Name).Epoch, func(error) { again() })
		if err == nil {
			_, err = Open(try, n, last.Kind, targets, func(found []directory.Found) (int, error) { return 0, join(try, found[0]) })
		} else {
			again()
		}
		stop()
		watch.Stop()
		interrupted := try.Err() != nil
		if again(); err == nil || !interrupted {
			return err
		}
	}
	return nil
}
