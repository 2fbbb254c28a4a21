package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/object"
)

var errNotMaster = errors.New("only the value that New returned can do that")

// heights is a participant's versions. Barrier.mu guards it.
type heights struct {
	version object.Version
	height  int
	arrived object.Version
	ahead   []int // the heights up to arrived; the oldest go when a participant never syncs

	next     int // from SetHeight
	asked    uint64
	answered uint64
	commits  map[uint64]*verdict // by ticket: those that wait for the tracker
}

// A verdict is the tracker's answer to a commit.
type verdict struct {
	given   bool
	version object.Version
	err     error
}

// Height is that of the participant's version.
func (b *Barrier) Height() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.height
}

// Version is the one whose rounds the participant enters.
func (b *Barrier) Version() object.Version { return b.Ref().Version }

// SetHeight sets the height of the version that the master's next Commit makes.
func (b *Barrier) SetHeight(height int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := errors.Join(b.mastery(), checkHeight(height)); err != nil {
		return fmt.Errorf("set the height of %v: %w", b.entry, err)
	}
	b.next = height
	return nil
}

func (b *Barrier) mastery() error {
	if !b.master {
		return errNotMaster
	}
	return b.obstacle()
}

// Commit makes a version with the height that was set, and moves the master to it.
// If the height is unchanged, it makes none and returns the current one.
//
// With [TrackOn] it returns once the tracker has the version. If ctx ends before, the version may
// still be made; a second Commit then returns it, and makes no other.
func (b *Barrier) Commit(ctx context.Context) (object.Version, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	v, err := b.version, errors.Join(b.mastery(), ctx.Err())
	if err == nil && b.next != 0 {
		v, err = b.commit(ctx, b.next)
	}
	if err != nil {
		return v, fmt.Errorf("commit %v: %w", b.entry, err)
	}
	return v, nil
}

// commit is called with b.mu held, and lets it go to talk to the tracker and to wait.
func (b *Barrier) commit(ctx context.Context, height int) (object.Version, error) {
	if b.commits == nil {
		b.commits = map[uint64]*verdict{}
	}
	b.asked++
	ticket, answer := b.asked, &verdict{}
	b.commits[ticket] = answer
	defer delete(b.commits, ticket)
	b.mu.Unlock()
	b.line.commit(ticket, height)
	b.mu.Lock()
	if err := b.await(ctx, func() bool { return answer.given }); err != nil {
		return b.version, err
	}
	return answer.version, answer.err
}

func (b *Barrier) decided(ticket uint64, v object.Version, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if answer := b.commits[ticket]; answer != nil {
		*answer = verdict{true, v, err}
		b.notify()
	}
}

// Sync moves the participant to version v, or to Head, Next or Newest, as [object.Replica.Sync] does.
func (b *Barrier) Sync(ctx context.Context, v object.Version) (object.Version, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.sync(ctx, v); err != nil {
		return b.version, fmt.Errorf("sync %v: %w", b.entry, err)
	}
	return b.version, nil
}

func (b *Barrier) sync(ctx context.Context, v object.Version) error {
	if b.closed {
		return b.obstacle()
	}
	switch v {
	case object.Oldest:
		return nil
	case object.Next:
		v = b.version + 1
	case object.Head:
		if v = b.arrived; v == b.version {
			return b.obstacle()
		}
	case object.Newest:
		if err := b.catchUp(ctx); err != nil {
			return errors.Join(err, b.moveTo(b.arrived))
		}
		v = b.arrived
	}
	return b.syncTo(ctx, v)
}

// catchUp asks the tracker for an answer, which follows every version that was made before it.
func (b *Barrier) catchUp(ctx context.Context) error {
	b.asked++
	ticket := b.asked
	b.mu.Unlock()
	b.line.ask(ticket)
	b.mu.Lock()
	return b.await(ctx, func() bool { return b.answered >= ticket })
}

func (b *Barrier) syncTo(ctx context.Context, v object.Version) error {
	err := b.await(ctx, func() bool { return b.arrived >= v })
	return errors.Join(err, b.moveTo(min(v, b.arrived)))
}

func (b *Barrier) moveTo(v object.Version) error {
	if v <= b.version {
		return nil
	}
	if b.arrived-v >= object.Version(len(b.ahead)) {
		return fmt.Errorf("%w: %d is more than %d behind; sync to Newest", object.ErrGone, v, len(b.ahead))
	}
	i := len(b.ahead) - 1 - int(b.arrived-v)
	b.version, b.height, b.ahead = v, b.ahead[i], b.ahead[i+1:]
	return nil
}

// committed takes the heights of the versions from first on.
func (b *Barrier) committed(first object.Version, heights []int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(heights) == 0 || first == 0 || b.version != 0 && first != b.arrived+1 {
		return
	}
	b.arrived = first + object.Version(len(heights)) - 1
	b.ahead = append(b.ahead, heights...)
	b.ahead = b.ahead[max(len(b.ahead)-tracker.MaxVersions, 0):]
	if b.master {
		first = b.arrived
	}
	if b.version == 0 || b.master {
		_ = b.moveTo(first) // it has just arrived
	}
	b.notify()
}

func (b *Barrier) newest(ticket uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answered = max(b.answered, ticket)
	b.notify()
}
