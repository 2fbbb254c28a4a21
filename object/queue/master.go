package queue

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"reflect"
	"unsafe"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// A Master holds a queue's items until they are done. It is safe for concurrent use.
type Master[T any] struct {
	host *host
	plan *codec.Plan
}

// A host is a master without its type.
type host struct {
	service *service
	entry   directory.Entry
	watch
	ledger
}

// New makes an empty queue. T is any type that an object can have.
func New[T any](n *co.Node, opts ...Option) (*Master[T], error) {
	var m Master[T]
	name, err := nameIn(opts)
	if err == nil {
		m.plan, err = codec.For(reflect.TypeFor[T]())
	}
	if err == nil {
		m.host, err = serviceOf(n).newHost(name)
	}
	if err != nil {
		return nil, fmt.Errorf("new queue %q: %w", name, err)
	}
	return &m, nil
}

func (s *service) newHost(name string) (*host, error) {
	dir := directory.Of(s.node)
	h := &host{service: s, entry: dir.NewEntry(directory.Queue, name)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	if err := dir.Publish(h.entry); err != nil {
		return nil, err
	}
	s.hosts[h.entry.Handle] = h
	return h, nil
}

// Push adds copies of all the items, or on an error none. It waits while they would take the
// items that are not done past Limits.Backlog. A larger batch goes alone, once all are done.
func (m *Master[T]) Push(ctx context.Context, items ...T) error {
	h := m.host
	encoded, total := make([][]byte, len(items)), int64(0)
	buf := buffer.Get(0)
	defer buf.Release()
	for i := range items {
		buf.B = buf.B[:0]
		err := m.plan.Encode(buf, unsafe.Pointer(&items[i]))
		if err == nil {
			err = h.service.node.Links().Fits(buf.Len())
		}
		if err != nil {
			return fmt.Errorf("push to %v: item %d: %w", h.entry, i, err)
		}
		encoded[i] = bytes.Clone(buf.B)
		total += cost(encoded[i])
	}
	limit := h.service.node.Config().Limits.Backlog
	h.service.mu.Lock()
	defer h.service.mu.Unlock()
	err := ctx.Err()
	if err == nil {
		err = h.service.await(ctx, &h.watch, func() bool { return total == 0 || h.unpaid == 0 || h.unpaid+total <= limit })
	}
	if err != nil {
		return fmt.Errorf("push to %v: %w", h.entry, err)
	}
	h.push(encoded)
	return nil
}

// Wait returns once every item is done or cleared.
func (m *Master[T]) Wait(ctx context.Context) error {
	h := m.host
	h.service.mu.Lock()
	defer h.service.mu.Unlock()
	if err := h.service.await(ctx, &h.watch, func() bool { return h.unpaid == 0 }); err != nil {
		return fmt.Errorf("wait for %v: %w", h.entry, err)
	}
	return nil
}

// Clear drops the items that Len counts, and returns how many they were.
// Those that consumers hold, also by prefetch, remain to be done.
func (m *Master[T]) Clear() int {
	h := m.host
	h.service.mu.Lock()
	defer h.service.mu.Unlock()
	h.notify()
	return h.clear()
}

// Len is the number of items that no consumer holds.
func (m *Master[T]) Len() int {
	h := m.host
	h.service.mu.Lock()
	defer h.service.mu.Unlock()
	return len(h.ready)
}

// Ref names the queue, for Map. A queue has no versions.
func (m *Master[T]) Ref() object.Ref {
	return object.Ref{ID: m.host.entry.ID, Name: m.host.entry.Name}
}

// Close drops the items that are not done. Consumers get [object.ErrMasterGone].
func (m *Master[T]) Close() error {
	h := m.host
	h.service.mu.Lock()
	defer h.service.mu.Unlock()
	h.finish(net.ErrClosed)
	return nil
}

func (h *host) finish(cause error) {
	if h.end != nil {
		return
	}
	s := h.service
	directory.Of(s.node).Withdraw(h.entry)
	delete(s.hosts, h.entry.Handle)
	for at, seat := range s.seats {
		if seat.host == h {
			delete(s.seats, at)
			at.ended(errMasterClosed)
		}
	}
	h.end, h.ledger = cause, ledger{}
	h.notify()
}
