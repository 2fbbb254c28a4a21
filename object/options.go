package object

import (
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
)

// A RegisterOption changes how an object is kept.
type RegisterOption interface{ registerOption() }

// A MapOption changes how a replica follows its master.
type MapOption interface{ mapOption() }

// A CommitOption changes one commit.
type CommitOption interface{ commitOption() }

type registerConfig struct {
	core.Settings
	name  string
	epoch uint64
}

type mapConfig struct {
	maxVersions            int
	held, latest, writable bool
	once                   bool
	role                   directory.Role
	fill                   codec.Options
}

func (c mapConfig) mode() core.Mode {
	switch {
	case c.once:
		return core.Once
	case c.latest:
		return core.Latest
	default:
		return core.Stream
	}
}

type commitConfig struct {
	frame uint64
	focus *codec.Focus // nil for the whole value
}

func (c *commitConfig) focused() *codec.Focus {
	if c.focus == nil {
		c.focus = new(codec.Focus)
	}
	return c.focus
}

func (c *commitConfig) only(part codec.Part) { c.focused().Parts = append(c.focused().Parts, part) }

type (
	registerFunc func(*registerConfig) error
	mapFunc      func(*mapConfig) error
	commitFunc   func(*commitConfig) error
)

func (registerFunc) registerOption() {}
func (mapFunc) mapOption()           {}
func (commitFunc) commitOption()     {}

// configure applies options of the function type F.
func configure[F ~func(*C) error, C, O any](opts []O) (none C, err error) {
	if len(opts) == 0 { // a plain Commit allocates nothing
		return none, nil
	}
	config := new(C)
	for _, o := range opts {
		if f, ok := any(o).(F); ok {
			err = errors.Join(err, f(config))
		}
	}
	return *config, err
}

// Name lets other nodes map the object with [Named].
func Name(name string) RegisterOption {
	return registerFunc(func(c *registerConfig) error {
		c.name = name
		return directory.CheckName(name)
	})
}

// Keep is how many versions before the newest stay mappable. The default is none.
// Keeping any costs a second copy of the value, and their differences.
func Keep(versions int) RegisterOption {
	return registerFunc(func(c *registerConfig) error {
		if c.Keep = versions; versions < 0 {
			return fmt.Errorf("Keep(%d) is negative", versions)
		}
		return nil
	})
}

// KeepFrames lets replicas map every version that was made in the present frame or in the given number of frames
// before it. Commits give the frame's number with [Frame].
func KeepFrames(frames int) RegisterOption {
	return registerFunc(func(c *registerConfig) error {
		if c.KeepFrames = uint64(frames); frames < 0 {
			return fmt.Errorf("KeepFrames(%d) is negative", frames)
		}
		return nil
	})
}

// Static is for a value that never changes. The master keeps it encoded, and Commit is an error.
func Static() RegisterOption {
	return registerFunc(func(c *registerConfig) error { c.Static = true; return nil })
}

// Snapshots is for a value that changes wholly. Each Commit makes a version and sends all of it,
// which saves comparing, and the master's copy.
func Snapshots() RegisterOption {
	return registerFunc(func(c *registerConfig) error { c.Whole = true; return nil })
}

// Graph makes pointers keep their identity. A value that several pointers point to, a pointee, is sent once and is
// shared on the replicas too. Cycles work, and a pointee keeps its address on a replica when it moves within the
// graph. Replicas need no option. Graph can't be combined with Snapshots, a Packer or Writable.
//
// A commit reads each pointee of the previous version, even one that has just been removed from the graph.
func Graph() RegisterOption {
	return registerFunc(func(c *registerConfig) error { c.Graph = true; return nil })
}

// Frame gives the application's frame number, for [KeepFrames]. The frame counts even if the commit finds no
// change.
func Frame(number uint64) CommitOption {
	return commitFunc(func(c *commitConfig) error { c.frame = number; return nil })
}

// Only makes a commit look at these parts of the value alone, so that its cost follows their size.
// A path names a field, an index, a map's key or a group's member, with dots between the levels:
// "Lights.2.Power". A key that is no string is written as its MarshalText gives it, or else as JSON.
// A key may be in Go's double quotes.
// Changes elsewhere wait for a later commit. Several Only and [OnlyRange] options add up.
func Only(path string, more ...string) CommitOption {
	return commitFunc(func(c *commitConfig) error {
		c.only(codec.Part{Path: path})
		for _, path := range more {
			c.only(codec.Part{Path: path})
		}
		return nil
	})
}

// OnlyRange is [Only] for the elements from up to, but not including, to of a slice or an array.
// The path is empty if the value itself is one.
func OnlyRange(path string, from, to int) CommitOption {
	return commitFunc(func(c *commitConfig) error {
		c.only(codec.Part{Path: path, Ranged: true, From: from, To: to})
		return nil
	})
}

// Touched makes a [Graph]'s commit compare only the values that these pointers point to, and any new values that
// those lead to. To move a child, name both its parents: a child that the committed graph no longer reaches is
// removed. A pointer that is not part of the graph is ignored. Several Touched and Only options add up.
func Touched(pointers ...any) CommitOption {
	return commitFunc(func(c *commitConfig) error {
		f := c.focused()
		f.Touched, f.Graph = append(f.Touched, pointers...), true
		return nil
	})
}

// MaxVersions makes the master's Commit wait while this replica is n versions behind.
func MaxVersions(n int) MapOption {
	return mapFunc(func(c *mapConfig) error {
		if c.maxVersions = n; n < 1 {
			return fmt.Errorf("MaxVersions(%d) must be at least 1", n)
		}
		return nil
	})
}

// Held says that the value holds the Ref's version already, as after a Fetch or a Push.
// Map then sends no snapshot. The Ref needs an ID and a version that is still kept.
// A [Graph] is sent all the same.
func Held() MapOption {
	return mapFunc(func(c *mapConfig) error { c.held = true; return nil })
}

// Latest is for monitors and slow links. The master sends the replica no changes, and only tells it that a newer
// version exists. Sync then fetches the master's newest version, so it skips versions and may go past the one that
// was asked for.
func Latest() MapOption {
	return mapFunc(func(c *mapConfig) error { c.latest = true; return nil })
}

// TrackChanges makes the replica record what each Sync changes, for [Replica.Changes].
func TrackChanges() MapOption {
	return mapFunc(func(c *mapConfig) error { c.fill.Track = true; return nil })
}

// Strict makes Map and Sync fail with ErrType if only one of master and replica has a field. Without it, such a
// field is logged once. A field that has the tag omitempty on the master needs it on the replica too.
func Strict() MapOption {
	return mapFunc(func(c *mapConfig) error { c.fill.Strict = true; return nil })
}

// KeepDefaults lets a field that the master's type lacks keep the value that it had before Map. Without it, such a
// field becomes zero. A field that has the tag omitempty on the master needs it on the replica too, and then keeps
// no default.
func KeepDefaults() MapOption {
	return mapFunc(func(c *mapConfig) error { c.fill.KeepDefaults = true; return nil })
}

// Writable lets the application change the replica's value, and offer that to the master with
// [Replica.Commit]. A Sync that applies a version undoes the replica's own changes.
func Writable() MapOption {
	return mapFunc(func(c *mapConfig) error { c.writable = true; return nil })
}
