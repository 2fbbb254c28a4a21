package queue

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/queue"
)

// ErrEmpty is Pop's answer when no item waits. Items that others work on may still come back.
var ErrEmpty = queue.ErrEmpty

const defaultPrefetch = 2

// An Option changes a new queue.
type Option interface{ option() }

// A MapOption changes a consumer.
type MapOption interface{ mapOption() }

type nameOption string

func (nameOption) option() {}

// Name lets other nodes map the queue by a name, which no object or barrier on its node may have.
func Name(name string) Option { return nameOption(name) }

type epochOption uint64

func (epochOption) option() {}

// Epoch ranks the masters of one name, as [object.Epoch] does.
func Epoch(n uint64) Option { return epochOption(n) }

type followOption struct{}

func (followOption) mapOption() {}

// Follow makes a consumer outlive its master: Pop and Next wait for the name's next master.
// The old master's items are lost with it, so the next one has to push what is still to be done.
func Follow() MapOption { return followOption{} }

func roleIn(opts []MapOption) directory.Role {
	if slices.Contains(opts, Follow()) {
		return directory.Follower
	}
	return directory.Plain
}

type prefetchOption int

func (prefetchOption) mapOption() {}

// Prefetch is how many items a consumer fetches ahead from its first Pop or Next on.
// The default is 2. With 0, each item costs a round trip.
func Prefetch(n int) MapOption { return prefetchOption(n) }

func nameIn(opts []Option) (name string, epoch uint64, err error) {
	for _, o := range opts {
		switch o := o.(type) {
		case nameOption:
			name, err = string(o), directory.CheckName(string(o))
		case epochOption:
			epoch = uint64(o)
		}
	}
	if err == nil && epoch > 0 && name == "" {
		err = directory.ErrEpochWithoutName
	}
	return name, epoch, err
}

func prefetchIn(opts []MapOption) (int, error) {
	n := defaultPrefetch
	for _, o := range opts {
		if o, ok := o.(prefetchOption); ok {
			n = int(o)
		}
	}
	if n < 0 || n > queue.MaxPrefetch {
		return 0, fmt.Errorf("Prefetch(%d) is not between 0 and %d", n, queue.MaxPrefetch)
	}
	return n, nil
}
