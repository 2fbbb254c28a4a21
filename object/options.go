package object

import (
	"errors"
	"fmt"

	"github.com/collage/collage/internal/directory"
)

// A RegisterOption changes how an object is kept.
type RegisterOption interface{ registerOption() }

// A MapOption changes how a replica follows its master.
type MapOption interface{ mapOption() }

// A CommitOption changes one commit.
type CommitOption interface{ commitOption() }

type registerConfig struct {
	name string
	keep int
}

type mapConfig struct {
	maxVersions int
	once        bool
}

type (
	registerFunc func(*registerConfig) error
	mapFunc      func(*mapConfig) error
)

func (registerFunc) registerOption() {}
func (mapFunc) mapOption()           {}

// configure applies options of the function type F.
func configure[F ~func(*C) error, C, O any](opts []O) (config C, err error) {
	for _, o := range opts {
		if f, ok := any(o).(F); ok {
			err = errors.Join(err, f(&config))
		}
	}
	return config, err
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
		if c.keep = versions; versions < 0 {
			return fmt.Errorf("Keep(%d) is negative", versions)
		}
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
