package queue

import (
	"context"
	"errors"
	"math"
	"net"
	"sync"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/wait"
)

// ErrEmpty is the answer to a Pop when no item waits.
var ErrEmpty = errors.New("queue is empty")

// A Consumer drives an inbox.
type Consumer struct {
	service  *Service
	entry    directory.Entry
	prefetch int
	sleeper  node.Rester

	mu         sync.Mutex
	attachment attach.Attachment
	joined     bool
	end        error     // why no call can succeed any more
	changed    wait.Cond // joined or end
	inbox      inbox
	started    map[uint64]struct{} // deliveries that are not done
}

// Map returns a new consumer.
func (s *Service) Map(ctx context.Context, key directory.Key, prefetch int) (c *Consumer, err error) {
	_, err = attach.Open(ctx, s.node, directory.Queue, []attach.Target{{Key: key}}, func(found []directory.Found) (int, error) {
		c = &Consumer{
			service: s, entry: found[0].Entry, prefetch: prefetch, sleeper: node.Rester{Node: s.node},
			inbox: inbox{prefetch: prefetch}, started: map[uint64]struct{}{},
		}
		return 0, c.join(ctx, found[0])
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Consumer) join(ctx context.Context, master directory.Found) error {
	if err := master.Peer.Throttle(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.service.consumers.Bind(&c.attachment, c, master); err != nil {
		return err
	}
	master.Peer.Notify(kindJoin, begin(c.attachment.Address).Uint(master.Handle))
	for !c.joined && c.end == nil {
		if err := c.changed.Wait(ctx, &c.mu, c.sleeper); err != nil {
			c.leave()
			return err
		}
	}
	return c.end
}

// Entry is the queue's.
func (c *Consumer) Entry() directory.Entry { return c.entry }

// receive handles a message from the master. A recall is answered here, however busy the application is.
func (c *Consumer) receive(number uint64, m link.Message, r *wire.Reader) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number != c.attachment.Number {
		return nil
	}
	switch m.Kind {
	case kindJoined:
		c.joined = true
		c.changed.Broadcast()
	case kindItem:
		if d := (Delivery{Number: r.Uint(), Attempt: r.Below(math.MaxInt32)}); r.Err() == nil {
			d.Data = m.Keep(r.Rest())
			return c.inbox.receive(d)
		}
	case kindWithheld:
		if d := (Delivery{Number: r.Uint(), Err: fault.Read(r)}); r.Err() == nil {
			return c.inbox.receive(d)
		}
	case kindRecall:
		if err := c.inbox.learn(r.Uint()); err != nil {
			return err
		}
		c.report(true, c.inbox.shed())
	case kindEmpty:
		if sent, ticket := r.Uint(), r.Uint(); r.Err() == nil {
			return c.inbox.empty(sent, ticket)
		}
	case kindEnded:
		if cause := fault.Read(r); r.Err() == nil {
			c.finish(cause)
		}
	}
	return r.Err()
}

func (c *Consumer) report(recalled bool, returned []uint64) {
	if c.end == nil {
		c.attachment.Peer.Notify(kindReport, appendReport(begin(c.attachment.Address), c.inbox.report(recalled, returned)))
	}
}

// Take starts a delivery, which the caller accepts or refuses, and whose data it releases.
// For a pop the error may be ErrEmpty.
func (c *Consumer) Take(ctx context.Context, pop bool) (Delivery, error) {
	err := ctx.Err()
	c.mu.Lock()
	defer c.mu.Unlock()
	// A call that waits is reported, and may give up before the link has carried that.
	for err == nil && c.end == nil && !c.inbox.ready() && c.attachment.Peer.Congested() {
		err = c.changed.Wait(ctx, &c.mu, link.Pause{})
	}
	switch {
	case c.end != nil:
		return Delivery{}, c.end
	case err != nil:
		return Delivery{}, err
	}
	defer c.report(false, nil)
	if c.inbox.ready() {
		return c.inbox.take(), nil
	}
	return c.await(ctx, pop)
}

func (c *Consumer) await(ctx context.Context, pop bool) (Delivery, error) {
	call := c.inbox.await(pop)
	c.report(false, nil)
	for !call.answered {
		if err := call.woken.Wait(ctx, &c.mu, c.sleeper); err != nil {
			c.inbox.cancel(call)
			return Delivery{}, err
		}
	}
	switch {
	case c.end != nil:
		call.delivery.Data.Release()
		return Delivery{}, c.end
	case call.delivery.Number == 0:
		return Delivery{}, ErrEmpty
	default:
		return call.delivery, nil
	}
}

// Accept keeps a delivery until Done, and resumes the prefetch that Refuse has stopped.
func (c *Consumer) Accept(number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end != nil {
		return
	}
	c.started[number] = struct{}{}
	if c.inbox.prefetch != c.prefetch {
		c.inbox.prefetch = c.prefetch
		c.report(false, nil)
	}
}

// Refuse returns a delivery, and stops the prefetch that would bring it straight back.
func (c *Consumer) Refuse(number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox.prefetch = 0
	c.report(false, append(c.inbox.shed(), number))
}

// Done tells the master of an accepted delivery, once.
func (c *Consumer) Done(number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.started[number]; ok {
		delete(c.started, number)
		c.attachment.Peer.Notify(kindDone, begin(c.attachment.Address).Uint(number))
	}
}

// Close gives the items that are not done back to the master.
func (c *Consumer) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave()
}

func (c *Consumer) leave() {
	if c.end == nil {
		c.attachment.Peer.Notify(kindLeave, begin(c.attachment.Address))
	}
	c.finish(net.ErrClosed)
}

// MasterLost implements attach.Client.
func (c *Consumer) MasterLost(number uint64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number == c.attachment.Number {
		c.finish(err)
	}
}

func (c *Consumer) finish(cause error) {
	c.service.consumers.Unbind(&c.attachment)
	c.end, c.started = cause, nil
	c.inbox.close()
	c.changed.Broadcast()
}
