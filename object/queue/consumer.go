package queue

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/queue"
	"github.com/collage/collage/object"
)

// A Consumer takes items from a queue. Several goroutines may share one.
type Consumer[T any] struct {
	consumer *queue.Consumer
	plan     *codec.Plan
}

// An Item is a piece of work, which its consumer holds until Done or Close.
type Item[T any] struct {
	Value T
	// Attempt is 1, and one more for each consumer that was lost or closed while it held the item.
	Attempt int

	consumer *queue.Consumer
	receipt  queue.Receipt
}

// Done tells the master that the item is finished. It never waits.
// A second Done, or one after the consumer's Close or its master's end, does nothing.
func (i Item[T]) Done() {
	if i.consumer != nil {
		i.consumer.Done(i.receipt)
	}
}

// Map returns a new consumer. It finds the queue as [object.Map] finds an object.
func Map[T any](ctx context.Context, n *co.Node, ref object.Ref, opts ...MapOption) (*Consumer[T], error) {
	key := directory.Key{ID: ref.ID, Name: ref.Name}
	var c Consumer[T]
	prefetch, err := prefetchIn(opts)
	if err == nil {
		c.plan, err = codec.For(reflect.TypeFor[T]())
	}
	if err == nil {
		c.consumer, err = queue.Of(node.Of(n)).Map(ctx, key, prefetch, roleIn(opts))
	}
	if err != nil {
		return nil, fmt.Errorf("map queue %v: %w", key, err)
	}
	return &c, nil
}

// Pop returns the next item, or [ErrEmpty] once the master has said that there is none.
// If ctx ends before either, the error is ctx's, and no item is lost.
// An item that does not fit T goes back to the head of the queue, and is [object.ErrType].
func (c *Consumer[T]) Pop(ctx context.Context) (Item[T], error) { return c.take(ctx, true) }

// Next is Pop, but waits for an item while the queue is empty.
func (c *Consumer[T]) Next(ctx context.Context) (Item[T], error) { return c.take(ctx, false) }

func (c *Consumer[T]) take(ctx context.Context, pop bool) (Item[T], error) {
	d, err := c.consumer.Take(ctx, pop)
	if err == nil {
		defer d.Data.Release()
		item := Item[T]{Attempt: d.Attempt, consumer: c.consumer}
		if err = d.Err; err == nil {
			err = c.plan.Decode(d.Data.Data, unsafe.Pointer(&item.Value))
		}
		if err == nil {
			item.receipt = c.consumer.Accept(d)
			return item, nil
		}
		c.consumer.Refuse(d)
	}
	return Item[T]{}, fmt.Errorf("take from %v: %w", c.consumer.Entry(), err)
}

// HasMaster reports false once the master is gone, until a consumer that follows has found the next.
func (c *Consumer[T]) HasMaster() bool { return c.consumer.HasMaster() }

// Epoch returns the epoch of the consumer's master, or of its last master while it has none.
func (c *Consumer[T]) Epoch() uint64 { return c.consumer.Entry().Epoch }

// Close gives the items that are not done back to the master.
func (c *Consumer[T]) Close() error {
	c.consumer.Close()
	return nil
}
