package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/service/replication"
)

// Commit offers the changes to a [Writable] replica's value to the master, and returns once the
// master's node has them. They become a version if and when the master syncs and commits.
// Past Limits.Backlog of waiting changes, the error is co.ErrOverloaded.
//
// If ctx ends first, the changes stay on their way, and the next Commit offers what has changed since.
func (r *Replica) Commit(ctx context.Context) error {
	err := errors.New("it was not mapped as Writable")
	if r.target.writable != nil {
		err = r.driver.Commit(ctx, &r.target)
	}
	if err != nil {
		return fmt.Errorf("commit a replica of %v: %w", r.entry(), err)
	}
	return nil
}

// Propose implements replication.Proposer.
func (t *target) Propose(out *buffer.Buffer, mayMerge bool) (changed, merge bool, err error) {
	difference, err := replication.Encoded(func(difference *buffer.Buffer) (err error) {
		defer t.base.Abandon()
		changed, err = t.base.Diff(difference, t.value, nil)
		return err
	})
	defer difference.Release()
	if !changed {
		return false, false, err
	}
	if start := out.Len(); mayMerge {
		changed, err = t.base.Propose(out, t.value)
		merge = !buffer.Equal(out.B[start:], difference.Data) // a proposal that is a plain difference goes as one
	} else {
		_, _ = out.Write(difference.Data)
	}
	if changed {
		t.proposed, err = t.plan.NewShadow(t.value)
	}
	return changed && err == nil, merge, err
}

// Concluded implements replication.Proposer.
func (t *target) Concluded(accepted bool) error {
	if accepted && t.proposed != nil { // a Sync may have given the value a new base
		t.base = t.proposed
	}
	t.proposed = nil
	return nil
}

// Sync applies replicas' commits to the master's value, in the order that they came, and returns
// how many. With Next it waits for one; with Head it takes all that have come, without waiting.
// They reach the replicas with the next Commit. One that does not fit the value is dropped, with an error.
func (m *Master) Sync(ctx context.Context, v Version) (applied int, err error) {
	if v != Next && v != Head {
		return 0, fmt.Errorf("sync %v: a master syncs to Next or Head, as replica commits have no versions", m.driver.Entry)
	}
	if applied, err = m.driver.Sync(ctx, v == Next, m.apply); err != nil {
		err = fmt.Errorf("sync %v: %w", m.driver.Entry, err)
	}
	return applied, err
}

func (m *Master) apply(p replication.Proposal) error {
	if m.driver.Settings().Graph {
		return fmt.Errorf("the commit from %v: %w", p.From, errWritableGraph)
	}
	apply := m.source.plan.Patch
	if p.Merge {
		apply = m.source.plan.Merge
	}
	if err := apply(p.Data.Data, m.source.value); err != nil {
		return fmt.Errorf("the commit from %v: %w", p.From, err)
	}
	m.merged = true
	return nil
}

// Changed is ready when Sync has a replica's commit to apply.
func (m *Master) Changed() <-chan struct{} { return m.driver.Changed() }
