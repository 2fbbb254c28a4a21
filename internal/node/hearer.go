package node

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/wait"
)

const (
	watchTick    = 25 * time.Millisecond
	slowestProbe = time.Second
	// The group evicts a stuck reader sooner than this. It is for one that reads and does not answer.
	ackPatience = 2 * time.Second
	// A living peer that has not heard a probe for this long is worth a warning.
	deafWarning = 1500 * time.Millisecond
)

// A hearer is a peer that lists a channel's group. Many networks drop multicast silently,
// so nothing is cast to it until it has answered a probe. channel.mu guards it.
type hearer struct {
	channel *channel
	peer    *Peer
	epoch   uint64 // names the present probe, and the run of casts that follows it
	hears   bool

	unacked []pending
	large   int    // how many of those are
	acked   uint64 // casts in this epoch
	read    uint64 // bytes of the stream that the peer has read in it

	// Counted in ticks, so that a process that was itself frozen blames nobody.
	waited   time.Duration // for a sign of progress, or without hearing
	probedAt time.Duration // on the scale of waited
}

type pending struct {
	*cast
	number uint64
}

// findHearers sets p up in each group that both nodes list. It is called before the link is announced.
func (p *Peer) findHearers() {
	for _, c := range p.node.channels {
		mine := c.group.Description()
		if slices.ContainsFunc(p.hello.Addresses, func(text string) bool {
			d, err := address.ParseTold(text)
			return err == nil && address.IsGroup(d) && d.Host == mine.Host && d.Port == mine.Port
		}) {
			p.hearers = append(p.hearers, &hearer{channel: c, peer: p})
		}
	}
}

func (h *hearer) start() {
	c := h.channel
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.peer.Err() == nil {
		c.hearers[h.peer.ID()] = h
		h.fallBack()
		c.probe([]*hearer{h})
	}
}

func (h *hearer) stop() {
	c := h.channel
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hearers[h.peer.ID()] == h {
		delete(c.hearers, h.peer.ID())
		h.fallBack()
	}
}

// await keeps m for the peer, where it counts as unsent.
func (h *hearer) await(m *cast, number uint64) {
	if len(h.unacked) == 0 {
		h.waited = 0
		wait.Signal(h.channel.stir)
	}
	h.unacked = append(h.unacked, pending{m, number})
	size := len(m.body.Retain().Data)
	h.peer.queueFor(size).bytes.Add(int64(size + wire.HeaderSize))
	if size > Small {
		h.large++
	}
}

func (h *hearer) forgetFirst() {
	first := h.unacked[0]
	h.unacked[0], h.unacked = pending{}, h.unacked[1:]
	size := len(first.body.Data)
	h.peer.queueFor(size).sent(size + wire.HeaderSize)
	first.body.Release()
	if size > Small {
		h.large--
	}
}

// fallBack repeats by unicast what the peer may have missed, and starts to probe.
func (h *hearer) fallBack() {
	for len(h.unacked) > 0 {
		m := h.unacked[0]
		Recipient{h.peer, m.number}.post(m.kind, m.head, m.body)
		h.forgetFirst()
	}
	if h.hears {
		h.peer.suspect()
	}
	h.epoch = h.peer.node.epochs.Add(1)
	h.hears, h.acked, h.read, h.waited, h.probedAt = false, 0, 0, 0, 0
	wait.Signal(h.channel.stir)
}

func (h *hearer) onAck(kind wire.Kind, epoch, casts, read uint64) {
	c := h.channel
	c.mu.Lock()
	defer c.mu.Unlock()
	if epoch != h.epoch || c.hearers[h.peer.ID()] != h {
		return
	}
	if kind == wire.KindCastLost {
		h.fallBack()
		return
	}
	if !h.hears {
		h.hears, h.waited = true, 0
		c.node.log.Debug("peer hears the multicast group", "peer", h.peer.Name(), "group", c.group.Description())
	}
	if read != h.read {
		h.read, h.waited = read, 0
	}
	for ; h.acked < casts && len(h.unacked) > 0; h.acked++ {
		h.forgetFirst()
	}
}

func (c *channel) evicted(node uuid.UUID, _ string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.hearers[node]; h != nil && h.hears {
		h.fallBack()
	}
}

func (c *channel) probe(deaf []*hearer) {
	m := &cast{kind: wire.KindProbe}
	for _, h := range deaf {
		h.probedAt = h.waited
		m.address(Recipient{h.peer, h.epoch})
	}
	c.probing = true
	c.enqueue(m)
}

// watch ticks while any peer is being probed or owes an acknowledgement.
func (c *channel) watch() {
	for {
		select {
		case <-c.stir:
		case <-c.node.groupsClosed:
			return
		}
		for busy := true; busy; busy = c.tick() {
			select {
			case <-time.After(watchTick):
			case <-c.node.groupsClosed:
				return
			}
		}
	}
}

func (c *channel) tick() (busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var due []*hearer
	deaf := false
	for _, h := range c.hearers {
		if h.hears && len(h.unacked) == 0 {
			continue
		}
		busy = true
		if h.waited += watchTick; h.hears && h.waited > ackPatience {
			h.fallBack()
		}
		if h.hears {
			continue
		}
		deaf = true
		if h.waited-h.probedAt >= min(h.probedAt/2, slowestProbe) {
			due = append(due, h)
		}
		// One that answers nothing at all is about to be lost, which is not the group's fault.
		if h.peer.suspected.Load() {
			h.waited, h.probedAt = min(h.waited, deafWarning/2), 0
		} else if h.waited >= deafWarning && !c.warned {
			c.warned = true
			c.node.log.Warn("a peer does not hear the multicast group, and gets unicast until it does",
				"peer", h.peer.Name(), "group", c.group.Description())
		}
	}
	c.warned = c.warned && deaf
	if len(due) > 0 && !c.probing {
		c.probe(due)
	}
	return busy
}
