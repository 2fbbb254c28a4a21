package fanout

import (
	"context"
	"errors"
	"slices"
)

// SetSecret gives each group a new member with the present secret, in place of one that has another.
// Meanwhile its peers get unicast, so nothing waits.
func (f *Fanout) SetSecret(ctx context.Context, present func() string) (failure error) {
	f.rejoining.Lock()
	defer f.rejoining.Unlock()
	for i, old := range f.groups() {
		if old.secret == present() {
			continue
		}
		next, err := f.newWriter(ctx, old.group.Description(), present())
		if err != nil {
			failure = errors.Join(failure, err)
			continue
		}
		f.replace(i, next)
		_ = old.group.Close() // all that matters has gone by unicast
		old.stop()
	}
	return failure
}

func (f *Fanout) replace(i int, next *writer) {
	f.membership.Lock()
	defer f.membership.Unlock()
	list := slices.Clone(f.groups())
	old := list[i]
	list[i] = next
	f.writers.Store(&list)
	old.mu.Lock()
	defer old.mu.Unlock()
	for _, r := range old.receivers {
		r.fallBack()
		next.add(r.link, r.tag)
	}
	clear(old.receivers)
}
