package queue

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/queue"
	"github.com/collage/collage/object"
)

// A Master holds a queue's items until they are done. It is safe for concurrent use.
type Master[T any] struct {
	master *queue.Master
	plan   *codec.Plan
}

// New makes an empty queue. T is any type that an object can have.
func New[T any](n *co.Node, opts ...Option) (*Master[T], error) {
	var m Master[T]
	name, epoch, err := nameIn(opts)
	if err == nil {
		m.plan, err = codec.For(reflect.TypeFor[T]())
	}
	if err == nil {
		m.master, err = queue.Of(node.Of(n)).NewMaster(name, epoch)
	}
	if err != nil {
		return nil, fmt.Errorf("new queue %q: %w", name, err)
	}
	return &m, nil
}

// Push adds copies of all the items, or on an error none. It waits while they would take the
// items that are not done past Limits.Backlog. A larger batch goes alone, once all are done.
func (m *Master[T]) Push(ctx context.Context, items ...T) error {
	encoded := make([][]byte, len(items))
	buf := buffer.Get(0)
	defer buf.Release()
	for i := range items {
		buf.B = buf.B[:0]
		err := m.plan.Encode(buf, unsafe.Pointer(&items[i]))
		if err == nil {
			err = m.master.Fits(buf.Len())
		}
		if err != nil {
			return fmt.Errorf("push to %v: item %d: %w", m.master.Entry(), i, err)
		}
		encoded[i] = buffer.Clone(buf.B)
	}
	if err := m.master.Push(ctx, encoded); err != nil {
		return fmt.Errorf("push to %v: %w", m.master.Entry(), err)
	}
	return nil
}

// Wait returns once every item is done or cleared.
func (m *Master[T]) Wait(ctx context.Context) error {
	if err := m.master.Wait(ctx); err != nil {
		return fmt.Errorf("wait for %v: %w", m.master.Entry(), err)
	}
	return nil
}

// Clear drops the items that Len counts, and returns how many they were.
// Those that consumers hold, also by prefetch, remain to be done.
func (m *Master[T]) Clear() int { return m.master.Clear() }

// Len is the number of items that no consumer holds.
func (m *Master[T]) Len() int { return m.master.Len() }

// Ref names the queue, for Map. A queue has no versions.
func (m *Master[T]) Ref() object.Ref {
	return object.Ref{ID: m.master.Entry().ID, Name: m.master.Entry().Name}
}

// Epoch returns the epoch that the queue was made with.
func (m *Master[T]) Epoch() uint64 { return m.master.Entry().Epoch }

// Close drops the items that are not done. Consumers get [object.ErrMasterGone].
func (m *Master[T]) Close() error {
	m.master.Close()
	return nil
}
