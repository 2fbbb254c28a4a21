package queue

import (
	"context"
	"fmt"
	"math"
	"net"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// A client is a consumer without its type.
type client struct {
	service *service
	entry   directory.Entry
	address
	watch
	joined bool
	hand   hand
}

func (s *service) open(ctx context.Context, key directory.Key, prefetch int) (*client, error) {
	found, err := directory.Of(s.node).Find(ctx, key)
	if err != nil {
		return nil, err
	}
	at := found[0]
	if at.Kind != directory.Queue {
		return nil, fmt.Errorf("%w: that is the %v, not a queue", object.ErrType, at.Entry)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	if err := at.Peer.Err(); err != nil {
		return nil, lost(err)
	}
	s.lastNumber++
	c := &client{service: s, entry: at.Entry, address: address{at.Peer, s.lastNumber}, hand: hand{prefetch: prefetch}}
	s.clients[c.number] = c
	c.peer.Notify(kindJoin, c.begin().Uint(at.Handle))
	if err := s.await(ctx, &c.watch, func() bool { return c.joined }); err != nil {
		c.leave()
		return nil, err
	}
	return c, nil
}

// hear handles a message from the master. A recall is answered here, however busy the application is.
func (c *client) hear(m link.Message, r *wire.Reader) error {
	defer c.notify()
	switch m.Kind {
	case kindJoined:
		c.joined = true
	case kindItem:
		if d := (delivery{number: r.Uint(), attempt: r.Below(math.MaxInt32)}); r.Err() == nil {
			d.data = m.Keep(r.Rest())
			return c.hand.receive(d)
		}
	case kindWithheld:
		if d := (delivery{number: r.Uint(), err: fault.Read(r)}); r.Err() == nil {
			return c.hand.receive(d)
		}
	case kindRecall:
		if err := c.hand.learn(r.Uint()); err != nil {
			return err
		}
		c.report(c.hand.report(true, c.hand.shed()))
	case kindEmpty:
		if err := c.hand.learn(r.Uint()); err != nil {
			return err
		}
		c.hand.emptyAt = r.Uint()
	case kindEnded:
		if cause := fault.Read(r); r.Err() == nil {
			c.finish(cause)
		}
	}
	return r.Err()
}

// tell sends the hand's state.
func (c *client) tell(returned []uint64) {
	if c.end == nil {
		c.report(c.hand.report(false, returned))
	}
}

// take starts a delivery, which the caller then accepts or refuses.
func (c *client) take(ctx context.Context, patient bool) (d delivery, err error) {
	s, h := c.service, &c.hand
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.end != nil {
		return d, c.end
	}
	if err := ctx.Err(); err != nil {
		return d, err
	}
	d, ok := h.take()
	if !ok {
		if h.waiting++; !patient {
			h.ticket++
		}
		ticket := h.ticket
		c.tell(nil)
		err = s.await(ctx, &c.watch, func() bool {
			d, ok = h.take()
			return ok || !patient && h.dry(ticket)
		})
		h.waiting--
	}
	c.tell(nil)
	c.notify() // a waiter's item may have gone to this call
	if err == nil && !ok {
		err = ErrEmpty
	}
	return d, err
}

// accept resumes the prefetch that refuse has stopped.
func (c *client) accept(prefetch int) {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	if c.hand.prefetch != prefetch {
		c.hand.prefetch = prefetch
		c.tell(nil)
	}
}

// refuse returns a delivery, and stops the prefetch that would bring it straight back.
func (c *client) refuse(number uint64) {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	c.hand.prefetch = 0
	c.tell(append(c.hand.shed(), number))
}

// done needs no lock: the master ignores a consumer that has left.
func (c *client) done(number uint64) { c.peer.Notify(kindDone, c.begin().Uint(number)) }

func (c *client) close() {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	c.leave()
}

func (c *client) leave() {
	if c.end == nil {
		c.peer.Notify(kindLeave, c.begin())
	}
	c.finish(net.ErrClosed)
}

func (c *client) finish(cause error) {
	delete(c.service.clients, c.number)
	c.end = cause
	c.hand.drop()
	c.notify()
}
