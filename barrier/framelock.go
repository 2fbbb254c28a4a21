package barrier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/replication"
	"github.com/collage/collage/internal/wait"
	"github.com/collage/collage/object"
)

const (
	// noSignalTime is longer than a failover takes, so that none flashes "no signal".
	noSignalTime = 500 * time.Millisecond
	// recheckTime is the pause of a tile whose object and barrier have yet to find the same application.
	recheckTime = 10 * time.Millisecond
)

// A FrameLock ties a tile's replica to a barrier, so that all who swap in a round show the same version.
// The application commits a frame, and calls [Barrier.Show]. Each tile runs:
//
//	frames := barrier.NewFrameLock(swap, replica)
//	for frames.Next(ctx) {
//		draw()
//		if _, ok := frames.Swap(ctx); ok {
//			swapBuffers()
//		}
//	}
//	return frames.Err()
//
// It brings a tile that is late or was dropped back into step. If both were mapped with Follow, it goes on
// through failovers and restarts. It is for one goroutine, which leaves Sync and Enter to it.
type FrameLock struct {
	// NoSignal, if set, is called by Next or Swap when a master has been gone for half a second. They keep waiting
	// afterwards.
	NoSignal func()

	barrier *Barrier
	replica *replication.Replica
	ref     func() object.Ref
	drawn   tracker.Frame // zero before the first Next
	missed  bool
	dark    bool // NoSignal was called since the last frame
	err     error
	expired bool // err is the end of a context
}

// NewFrameLock returns a lock whose first frame is the version that the replica holds.
func NewFrameLock(swap *Barrier, frame *object.Replica) *FrameLock {
	return &FrameLock{barrier: swap, replica: replication.ReplicaOf(frame), ref: frame.Ref}
}

// Err returns the error that made Next or Swap report false: the context's error, or one that waiting for another
// master can't mend. It matches errors.ErrUnsupported if the barrier's tracker runs the first release.
//
// A call whose context has ended can be repeated with another context, so a window can handle its events in
// between.
func (l *FrameLock) Err() error { return l.err }

// resume forgets the end of another context.
func (l *FrameLock) resume(ctx context.Context) {
	if l.expired && ctx.Err() == nil {
		l.err, l.expired = nil, false
	}
}

func (l *FrameLock) fail(ctx context.Context, err error) {
	l.err, l.expired = err, ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// Next waits for a frame to draw, and syncs the replica to it. [object.Replica.Changes] then gives all
// that has happened since the last. It reports false once there is an error.
func (l *FrameLock) Next(ctx context.Context) bool {
	if l.resume(ctx); l.err == nil && l.drawn != (tracker.Frame{}) {
		if err := l.advance(ctx); err != nil {
			l.fail(ctx, fmt.Errorf("next frame of %v: %w", l.ref().At(object.Head), err))
		}
	}
	if l.err == nil {
		l.drawn, l.missed, l.dark = l.frame(), false, false
	}
	return l.err == nil
}

func (l *FrameLock) frame() tracker.Frame {
	id, version := l.replica.Frame()
	return tracker.Frame{Object: id, Version: uint64(version)}
}

func (l *FrameLock) advance(ctx context.Context) error {
	for ask, more := l.missed, false; ; more = true {
		err := l.replica.Advance(ctx, ask, more)
		switch gone := errors.Is(err, object.ErrMasterGone); {
		case l.frame() != l.drawn && (err == nil || gone || ctx.Err() != nil):
			return nil
		case gone:
			if err = l.awaitMaster(ctx, l.replica.AwaitMaster, nil); err != nil {
				return err
			}
			if l.dark { // the tile has drawn over its frame
				ask, l.missed = true, true
			}
		case errors.Is(err, object.ErrGone) && !ask:
			ask = true
		case err != nil:
			return err
		case l.missed: // it is the newest, and the barrier may come to agree
			_ = wait.Sleep(ctx, recheckTime) // a context that is shorter must not keep the tile from trying
			return nil
		}
	}
}

// awaitMaster also returns once giveUp, which may be nil, reports true.
func (l *FrameLock) awaitMaster(ctx context.Context, await func(context.Context) error, giveUp func() bool) error {
	for began := time.Now(); ; {
		limited, cancel := ctx, context.CancelFunc(func() {})
		if giveUp != nil {
			limited, cancel = context.WithTimeout(ctx, recheckTime)
		} else if !l.dark {
			limited, cancel = context.WithTimeout(ctx, noSignalTime)
		}
		err := await(limited)
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if giveUp != nil && giveUp() {
			return nil
		}
		if !l.dark && time.Since(began) >= noSignalTime {
			if l.dark = true; l.NoSignal != nil {
				l.NoSignal()
			}
		}
	}
}

// Swap waits until all have drawn the frame, and reports whether to show it. It reports false for a frame that
// the others have left behind, and after an error. The round is zero if the others had swapped to it already.
func (l *FrameLock) Swap(ctx context.Context) (round Round, ok bool) {
	if l.resume(ctx); l.err == nil && l.drawn == (tracker.Frame{}) {
		l.err = errors.New("a frame lock's Next must come before each Swap")
	}
	for l.missed = true; l.err == nil; {
		round, outcome, err := l.barrier.enterFrame(ctx, l.drawn, false)
		switch {
		case err == nil:
			l.missed = outcome == tracker.Missed
			return round, !l.missed
		case !errors.Is(err, object.ErrMasterGone):
			l.fail(ctx, err)
		case l.replica.HasNewer(): // such as the application's last word
			return Round{}, false
		default:
			if l.awaitMaster(ctx, l.barrier.participant.AwaitMaster, l.replica.HasNewer) != nil {
				l.fail(ctx, errors.Join(err, ctx.Err()))
			}
			if l.dark {
				return Round{}, false
			}
		}
	}
	return Round{}, false
}

// Show is Enter for the application of a [FrameLock], and counts towards the height. It returns once the tiles have
// drawn the master's newest version. The round is zero if they had swapped to it already.
// The master must not commit meanwhile.
func (b *Barrier) Show(ctx context.Context, frame *object.Master) (Round, error) {
	m := replication.MasterOf(frame)
	for {
		round, outcome, err := b.enterFrame(ctx, tracker.Frame{Object: m.Entry.ID, Version: uint64(m.Version())}, true)
		if errors.Is(err, object.ErrMasterGone) && b.participant.AwaitMaster(ctx) == nil {
			continue
		}
		if err == nil && outcome == tracker.Missed {
			err = fmt.Errorf("show %v: another application shows its frames on %v", m.Entry, b.participant.Entry())
		}
		return round, err
	}
}

// enterFrame keeps up with the barrier's heights, and waits for a replacement after a break.
func (b *Barrier) enterFrame(ctx context.Context, frame tracker.Frame, leads bool) (Round, tracker.Outcome, error) {
	for to := object.Head; ; {
		if _, err := b.participant.Sync(ctx, uint64(to)); to == object.Newest && err != nil {
			return Round{}, tracker.Missed, fmt.Errorf("sync %v: %w", b.participant.Entry(), err)
		}
		r, outcome, err := b.participant.EnterFrame(ctx, frame, leads)
		switch to = object.Head; {
		case errors.Is(err, ErrStale):
			to = object.Newest
		case errors.Is(err, ErrBroken):
		case err != nil:
			return Round{}, tracker.Missed, fmt.Errorf("enter %v: %w", b.participant.Entry(), err)
		case outcome != tracker.Counted:
			return Round{}, outcome, nil
		case r.Frame == frame: // else it is the round of an entry that gave up
			return roundOf(r), outcome, nil
		}
	}
}
