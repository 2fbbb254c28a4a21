package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// A Barrier value is one participant. Goroutines that take part each Map their own.
type Barrier struct{ participant *barrier.Participant }

// New makes a barrier whose rounds take height participants. The value that it returns is
// the master, which may enter but need not.
func New(n *co.Node, height int, opts ...Option) (*Barrier, error) {
	cfg := barrier.Config{Height: height}
	err := barrier.CheckHeight(height)
	for _, o := range opts {
		if f, ok := o.(optionFunc); ok {
			err = errors.Join(err, f(&cfg))
		}
	}
	if cfg.StartWithin > 0 && cfg.Grace == 0 {
		err = errors.Join(err, errors.New("StartWithin needs an Elastic barrier"))
	}
	if cfg.Epoch > 0 && cfg.Name == "" {
		err = errors.Join(err, directory.ErrEpochWithoutName)
	}
	var b Barrier
	if err == nil {
		b.participant, err = barrier.Of(node.Of(n)).Create(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("new barrier %q: %w", cfg.Name, err)
	}
	return &b, nil
}

// Map returns a new participant. It finds the barrier as [object.Map] finds an object.
// It can start at any version that is not passed; at Head it takes the oldest one
// with waiters, else the newest.
func Map(ctx context.Context, n *co.Node, ref object.Ref, opts ...MapOption) (*Barrier, error) {
	key := directory.Key{ID: ref.ID, Name: ref.Name}
	role := directory.Plain
	for _, o := range opts {
		if o, ok := o.(roleOption); ok {
			role = max(role, directory.Role(o))
		}
	}
	p, err := barrier.Of(node.Of(n)).Map(ctx, key, uint64(ref.Version), role)
	if err != nil {
		return nil, fmt.Errorf("map barrier %v: %w", key, err)
	}
	return &Barrier{p}, nil
}

// Ref names the barrier at this participant's version.
func (b *Barrier) Ref() object.Ref {
	entry := b.participant.Entry()
	return object.Ref{ID: entry.ID, Name: entry.Name, Version: b.Version()}
}

// Close takes the participant out of the barrier. Closing the master ends the barrier,
// and the others get [object.ErrMasterGone].
func (b *Barrier) Close() error {
	b.participant.Close()
	return nil
}
