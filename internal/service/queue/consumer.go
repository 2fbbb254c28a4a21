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
	prefetch int
	sleeper  node.BlockingSleeper

	mu         sync.Mutex
	attachment attach.Attachment
	joined     bool
	end        error     // why no call can succeed any more
	changed    wait.Cond // joined or end
	inbox      inbox
	started    map[Receipt]struct{} // deliveries that are not done
	search     attach.Search
	lost       bool // it follows, and has no master
}

// Map returns a new consumer.
func (s *Service) Map(ctx context.Context, key directory.Key, prefetch int, role directory.Role) (c *Consumer, err error) {
	_, err = attach.Open(ctx, s.node, directory.Queue, []attach.Target{{Key: key}}, func(found []directory.Found) (int, error) {
		c = &Consumer{
			service: s, attachment: attach.Attachment{Role: role}, prefetch: prefetch, sleeper: node.BlockingSleeper{Node: s.node},
			inbox: inbox{prefetch: prefetch}, started: map[Receipt]struct{}{},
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
	if err := c.bind(master); err != nil {
		return err
	}
	for !c.joined && c.end == nil {
		if err := c.changed.Wait(ctx, &c.mu, c.sleeper); err != nil {
			c.leave()
			return err
		}
	}
	return c.end
}

func (c *Consumer) bind(master directory.Found) error {
	err := c.service.consumers.Bind(&c.attachment, c, master)
	if err == nil {
		master.Peer.Notify(kindJoin, begin(c.attachment.Address).Uint(master.Handle))
	}
	return err
}

// masterGone ends the consumer, unless it follows.
func (c *Consumer) masterGone(cause error) {
	if c.attachment.Role == directory.Plain || !c.joined || !attach.IsGone(cause) {
		c.finish(cause)
		return
	}
	c.attachment.Peer.Notify(kindLeave, begin(c.attachment.Address)) // one that is superseded may not know it yet
	c.lost = true
	c.inbox.forget()
	clear(c.started)
	c.search.Start(c.service.node, c.attachment.Entry, c.rejoin, func(ctx context.Context, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() == nil {
			c.finish(err)
		}
	})
}

func (c *Consumer) rejoin(ctx context.Context, master directory.Found) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := ctx.Err()
	if err == nil {
		err = c.bind(master)
	}
	if err == nil {
		if c.lost = false; c.inbox.waiting > 0 {
			c.report(false, nil)
		}
	}
	return err
}

// HasMaster reports whether the consumer has one.
func (c *Consumer) HasMaster() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.end == nil && !c.lost
}

// Entry is the queue's.
func (c *Consumer) Entry() directory.Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attachment.Entry
}

// receive handles a message from the master. A recall is answered here, however busy the application is.
func (c *Consumer) receive(number uint64, m link.Message, r *wire.Reader) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number != c.attachment.Number || c.lost {
		return nil
	}
	switch m.Kind {
	case kindJoined:
		c.joined = true
		c.changed.Broadcast()
	case kindItem:
		if d := (Delivery{Number: r.Uint(), Attempt: r.Below(math.MaxInt32), binding: number}); r.Err() == nil {
			d.Data = m.Keep(r.Rest())
			return c.inbox.receive(d)
		}
	case kindWithheld:
		if d := (Delivery{Number: r.Uint(), Err: fault.Read(r), binding: number}); r.Err() == nil {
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
			c.masterGone(cause)
		}
	}
	return r.Err()
}

func (c *Consumer) report(recalled bool, returned []uint64) {
	if c.end == nil && !c.lost {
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

// A Receipt names a delivery that was accepted.
type Receipt struct{ binding, number uint64 }

// Accept keeps a delivery until Done, and resumes the prefetch that Refuse has stopped.
func (c *Consumer) Accept(d Delivery) Receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	receipt := Receipt{d.binding, d.Number}
	if c.end != nil || c.lost || d.binding != c.attachment.Number {
		return receipt
	}
	c.started[receipt] = struct{}{}
	if c.inbox.prefetch != c.prefetch {
		c.inbox.prefetch = c.prefetch
		c.report(false, nil)
	}
	return receipt
}

// Refuse returns a delivery, and stops the prefetch that would bring it straight back.
func (c *Consumer) Refuse(d Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.binding == c.attachment.Number {
		c.inbox.prefetch = 0
		c.report(false, append(c.inbox.shed(), d.Number))
	}
}

// Done tells the master of an accepted delivery, once.
func (c *Consumer) Done(r Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.started[r]; ok {
		delete(c.started, r)
		c.attachment.Peer.Notify(kindDone, begin(c.attachment.Address).Uint(r.number))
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
	if number == c.attachment.Number && !c.lost {
		c.masterGone(err)
	}
}

func (c *Consumer) finish(cause error) {
	c.search.Stop()
	c.service.consumers.Unbind(&c.attachment)
	c.end, c.started = cause, nil
	c.inbox.close()
	c.changed.Broadcast()
}
