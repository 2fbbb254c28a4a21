package chaos_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

// A mapping is one Map of a name, and its use until the master is gone.
type mapping struct {
	name   string
	number int64
	random *rand.Rand
}

// keepMapped recovers as the manual says: close, and map the name again.
func (w *worker) keepMapped(ctx context.Context, name string, use func(context.Context, mapping) error) {
	for m := (mapping{name, 1, w.random(name)}); ctx.Err() == nil; m.number++ {
		if err := use(ctx, m); errors.Is(err, object.ErrMasterGone) {
			w.log(event{Kind: remap, What: name})
		}
	}
}

func (w *worker) followScene(ctx context.Context, m mapping) error {
	var value world
	var replica *object.Replica
	err := w.call(ctx, "map scene", startLimit, func(ctx context.Context) (err error) {
		replica, err = object.Map(ctx, w.node, object.Named(m.name), &value)
		return err
	})
	if err != nil {
		return err
	}
	defer w.close(m.name, replica.Close)
	for {
		// Also after an error, which has to leave a whole version.
		id, version := replica.Ref().ID.String(), uint64(replica.Version())
		w.log(event{Kind: holds, What: m.name, Master: id, Version: version, Sum: value.sum()})
		if errors.Is(err, object.ErrMasterGone) || ctx.Err() != nil {
			return err
		}
		to := object.Next
		if errors.Is(err, object.ErrGone) || m.random.IntN(20) == 0 {
			to = object.Newest
		}
		err = w.call(ctx, "sync scene", callLimit, func(ctx context.Context) error {
			_, err := replica.Sync(ctx, to)
			return err
		}, object.ErrMasterGone, object.ErrGone)
	}
}

func (w *worker) takePart(ctx context.Context, m mapping) error {
	var b *barrier.Barrier
	err := w.call(ctx, "map "+m.name, startLimit, func(ctx context.Context) (err error) {
		b, err = barrier.Map(ctx, w.node, object.Named(m.name))
		return err
	})
	if err != nil {
		return err
	}
	defer w.close(m.name, b.Close)
	return w.keepEntering(ctx, m, b)
}

func (w *worker) keepEntering(ctx context.Context, m mapping, b *barrier.Barrier) (err error) {
	for !errors.Is(err, object.ErrMasterGone) && pause(ctx, frameTime) {
		// Participants follow the heights at their own pace, so that several versions have waiters.
		switch {
		case errors.Is(err, barrier.ErrStale):
			err = w.syncBarrier(ctx, m, b, object.Newest)
		case err != nil || m.random.IntN(2) == 0:
			err = w.syncBarrier(ctx, m, b, object.Head)
		}
		if err == nil {
			err = w.enter(ctx, m, b)
		}
	}
	return err
}

func (w *worker) syncBarrier(ctx context.Context, m mapping, b *barrier.Barrier, to object.Version) error {
	before := b.Ref()
	err := w.call(ctx, "sync "+m.name, callLimit, func(ctx context.Context) error {
		_, err := b.Sync(ctx, to)
		return err
	}, object.ErrMasterGone)
	if ref := b.Ref(); ref != before {
		w.log(event{
			Kind: holds, What: m.name, Master: ref.ID.String(), Version: uint64(ref.Version),
			Height: b.Height(), N: m.number,
		})
	}
	return err
}

func (w *worker) enter(ctx context.Context, m mapping, b *barrier.Barrier) error {
	var r barrier.Round
	var values []barrier.Value[entry]
	ref, limit := b.Ref(), callLimit
	if m.random.IntN(8) == 0 { // withdrawals that race with the release
		limit = time.Duration(m.random.Int64N(int64(frameTime)))
	}
	expected := []error{object.ErrMasterGone, barrier.ErrStale}
	if m.name == strict {
		expected = append(expected, barrier.ErrBroken)
	}
	err := w.call(ctx, "enter "+m.name, limit, func(ctx context.Context) (err error) {
		if m.name == strict {
			r, values, err = barrier.Gather(ctx, b, entry{w.proc, uint64(ref.Version)})
		} else {
			r, err = b.Enter(ctx)
		}
		return err
	}, expected...)
	if err != nil || b.Ref().ID != ref.ID { // a follower has met a restarted master
		return err
	}
	e := roundEvent(m.name, ref, r)
	for _, v := range values {
		e.Entries = append(e.Entries, v.Value)
	}
	w.log(e)
	return nil
}
