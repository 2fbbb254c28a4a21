package queue

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// A Consumer takes items from a queue. Several goroutines may share one.
type Consumer[T any] struct {
	client   *client
	plan     *codec.Plan
	prefetch int
}

// An Item is a piece of work, which its consumer holds until Done or Close.
type Item[T any] struct {
	Value T
	// Attempt is 1, and one more for each consumer that was lost or closed while it held the item.
	Attempt int

	client *client
	number uint64
}

// Done tells the master that the item is finished. It never waits.
// A second Done, or one after the consumer's Close, does nothing.
func (i Item[T]) Done() {
	if i.client != nil {
		i.client.done(i.number)
	}
}

// Map returns a new consumer. It finds the queue as [object.Map] finds an object.
func Map[T any](ctx context.Context, n *co.Node, ref object.Ref, opts ...MapOption) (*Consumer[T], error) {
	key := directory.Key{ID: ref.ID, Name: ref.Name}
	var c Consumer[T]
	var err error
	if c.prefetch, err = prefetchIn(opts); err == nil {
		c.plan, err = codec.For(reflect.TypeFor[T]())
	}
	for err == nil && c.client == nil {
		c.client, err = serviceOf(n).open(ctx, key, c.prefetch)
		if errors.Is(err, object.ErrMasterGone) && ref.ID == uuid.Nil && ctx.Err() == nil {
			err = nil // a name outlives its master
		}
	}
	if err != nil {
		return nil, fmt.Errorf("map queue %v: %w", key, err)
	}
	return &c, nil
}

// Pop returns the next item, or [ErrEmpty] once the master has said that there is none.
// If ctx ends before either, the error is ctx's, and no item is lost.
// An item that does not fit T goes back to the head of the queue, and is [object.ErrType].
func (c *Consumer[T]) Pop(ctx context.Context) (Item[T], error) { return c.take(ctx, false) }

// Next is Pop, but waits for an item while the queue is empty.
func (c *Consumer[T]) Next(ctx context.Context) (Item[T], error) { return c.take(ctx, true) }

func (c *Consumer[T]) take(ctx context.Context, patient bool) (Item[T], error) {
	d, err := c.client.take(ctx, patient)
	if err == nil {
		defer d.data.Release()
		item := Item[T]{Attempt: d.attempt, client: c.client, number: d.number}
		if err = d.err; err == nil {
			err = c.plan.Decode(d.data.Data, unsafe.Pointer(&item.Value))
		}
		if err == nil {
			c.client.accept(c.prefetch)
			return item, nil
		}
		c.client.refuse(d.number)
	}
	return Item[T]{}, fmt.Errorf("take from %v: %w", c.client.entry, err)
}

// Close gives the items that are not done back to the master.
func (c *Consumer[T]) Close() error {
	c.client.close()
	return nil
}
