package elect_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/co/elect"
)

func (r rig) pair() (first, second *elect.Election) {
	nodes := cotest.Cluster(r.T, 2)
	return r.join(nodes[0], "node0", "node1"), r.join(nodes[1], "node0", "node1")
}

func TestStandByWorksUntilItIsElected(t *testing.T) {
	for name, work := range map[string]func(context.Context) error{
		"until its context ends": func(ctx context.Context) error { <-ctx.Done(); return fmt.Errorf("sync: %w", ctx.Err()) },
		"and is done early":      func(context.Context) error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			first, second := r.pair()
			term := r.lead(first, 0)
			resigned, returned := make(chan error, 1), false
			next, err := second.StandBy(r.ctx, func(ctx context.Context) error {
				if ctx.Err() != nil {
					t.Error("the work's context has ended while another node leads")
				}
				go func() { resigned <- term.Resign(r.ctx) }()
				defer func() { returned = true }()
				return work(ctx)
			})
			if r.ok(errors.Join(err, <-resigned)); !returned || next.Epoch() <= term.Epoch() {
				t.Errorf("the epoch %d follows %d, and the work has returned: %v", next.Epoch(), term.Epoch(), returned)
			}
		})
	}
}

func TestStandByEndsWithItsWorkOrItsContext(t *testing.T) {
	r, broken := newRig(t), errors.New("broken")
	first, second := r.pair()

	// It is elected, and then fails: the term must not stay with it.
	term, err := second.StandBy(r.ctx, func(ctx context.Context) error { <-ctx.Done(); return broken })
	if term != nil || !errors.Is(err, broken) {
		t.Fatalf("got %v and %v", term, err)
	}
	r.lead(first, 0)

	if term, err = second.StandBy(r.ctx, func(context.Context) error { return broken }); term != nil || !errors.Is(err, broken) {
		t.Errorf("while another leads: %v and %v", term, err)
	}
	short, cancel := context.WithCancel(r.ctx)
	term, err = second.StandBy(short, func(ctx context.Context) error { cancel(); return ctx.Err() })
	if term != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("with a context that ends: %v and %v", term, err)
	}
}
