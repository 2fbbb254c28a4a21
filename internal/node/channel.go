package node

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/group"
	"github.com/collage/collage/internal/wait"
)

// A reader that makes no progress for this long stops pacing the group, and catches up by unicast.
const groupPatience = 400 * time.Millisecond

// A channel is a multicast group as a node sends through it. The group is only a short cut:
// each message is kept until its recipients have acknowledged it over their links,
// and goes by unicast to those who don't.
type channel struct {
	node  *Node
	group *group.Group
	wake  chan struct{} // for the writer
	stir  chan struct{} // for the watchdog

	sender compress.Sender

	mu      sync.Mutex
	queue   []*cast
	large   int // casts in the queue, or being written, that a small one should not wait for
	probing bool
	hearers map[uuid.UUID]*hearer
	warned  bool
}

// A cast is a message to several peers. Its first field differs between them, and the rest is shared.
type cast struct {
	kind wire.Kind
	head []byte
	body buffer.Slice
	list wire.Fields // each recipient's tag and first field

	blocks bool // it is large, and all recipients take blocks
}

// A Recipient is a peer, and the number that starts its copy of a message.
type Recipient struct {
	Peer   *Peer
	Number uint64
}

// tag stands for the link in a cast. It is not the node's id, so that what was cast
// to a link that has ended can't reach the next one between the same two nodes.
func (p *Peer) tag() uint64 { return binary.LittleEndian.Uint64(p.session[8:]) }

func (n *Node) joinGroup(ctx context.Context, d connection.Description) error {
	c := &channel{node: n, wake: make(chan struct{}, 1), stir: make(chan struct{}, 1), hearers: map[uuid.UUID]*hearer{}}
	var err error
	c.group, err = group.Join(ctx, d, group.Config{
		Connection: n.cfg.Connection, Tag: n.id, Name: n.cfg.Name, Patience: groupPatience, Evicted: c.evicted,
		Linger: min(groupPatience, n.cfg.PeerTimeout/2), // settleGroups may have used the other half
	})
	if err != nil {
		return fmt.Errorf("listen on %v: %w", d, err)
	}
	n.channels = append(n.channels, c)
	n.tasks.Go(c.write)
	n.tasks.Go(c.watch)
	n.tasks.Go(c.accept)
	return nil
}

// Broadcast is Post to each recipient, of its number followed by head and body.
// Where two or more of them hear a group, it goes out once. It reorders to.
func (n *Node) Broadcast(kind wire.Kind, to []Recipient, head []byte, body buffer.Slice) {
	for _, c := range n.channels {
		if len(to) > 1 {
			to = c.offer(kind, to, head, body)
		}
	}
	for _, r := range to {
		r.post(kind, head, body)
	}
}

func (r Recipient) post(kind wire.Kind, head []byte, body buffer.Slice) {
	r.Peer.Post(kind, append(make(wire.Fields, 0, 128).Uint(r.Number), head...), body)
}

// offer casts a message if that saves a send, and returns the recipients who still need it.
func (c *channel) offer(kind wire.Kind, to []Recipient, head []byte, body buffer.Slice) []Recipient {
	c.mu.Lock()
	defer c.mu.Unlock()
	small := len(body.Data) <= Small
	if small && c.large > 0 {
		return to
	}
	n := 0
	for i, r := range to {
		if h := c.hearers[r.Peer.ID()]; h != nil && h.peer == r.Peer && h.hears {
			to[n], to[i] = to[i], to[n]
			n++
		}
	}
	if n < 2 {
		return to
	}
	m := &cast{kind: kind, head: slices.Clone(head), body: body.Retain(), list: make(wire.Fields, 0, 12*n)}
	m.blocks = !small
	for _, r := range to[:n] {
		m.blocks = m.blocks && r.Peer.takesBlocks()
		m.address(r)
		c.hearers[r.Peer.ID()].await(m, r.Number)
	}
	if !small {
		c.large++
	}
	c.enqueue(m)
	return to[n:]
}

func (m *cast) address(r Recipient) { m.list = m.list.Fixed(r.Peer.tag()).Uint(r.Number) }

func (c *channel) enqueue(m *cast) {
	c.queue = append(c.queue, m)
	wait.Signal(c.wake)
}

// write moves the queue into the group, small casts gathered.
func (c *channel) write() {
	gathered := buffer.Get(0)
	defer gathered.Release()
	flush := func(front, data []byte, _ int) bool {
		_, _ = gathered.Write(front)
		_, err := c.group.Write(gathered.B, data) // what does not arrive is sent again by unicast
		gathered.B = gathered.B[:0]
		return err == nil
	}
	for {
		c.mu.Lock()
		batch := c.queue
		c.queue, c.probing = nil, false
		c.mu.Unlock()
		for i, m := range batch {
			appendFrame(gathered, wire.KindCast, m.list, nil)
			large := len(m.body.Data) > Small
			switch {
			case m.blocks:
				c.sender.Send(m.kind, m.head, m.body.Data, flush)
			case large:
				flush(append(wire.AppendHeader(nil, m.kind, len(m.head)+len(m.body.Data)), m.head...), m.body.Data, 0)
			default:
				appendFrame(gathered, m.kind, m.head, m.body.Data)
				if gathered.Len() >= chunkSize || i == len(batch)-1 {
					flush(nil, nil, 0)
				}
			}
			m.body.Release()
			if large {
				c.mu.Lock()
				c.large--
				c.mu.Unlock()
			}
		}
		select {
		case <-c.wake:
		case <-c.node.groupsClosed:
			return
		}
	}
}

// settleGroups gives large casts time to arrive, since a goodbye repeats them to each peer.
func (n *Node) settleGroups() {
	ctx, cancel := context.WithTimeout(context.Background(), n.cfg.PeerTimeout/2)
	defer cancel()
	for _, c := range n.channels {
		for c.awaitsLarge() && sleep(ctx, time.Millisecond) == nil {
		}
	}
}

func (c *channel) awaitsLarge() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.hearers {
		if h.large > 0 {
			return true
		}
	}
	return false
}

func (n *Node) closeGroups() {
	for _, c := range n.channels {
		_ = c.group.Close() // all that matters has gone by unicast
	}
	close(n.groupsClosed)
}

// GroupStats is the state of one of a node's multicast groups.
type GroupStats struct {
	Address string
	Peers   int // that are known to hear it
	group.Stats
}

// Groups lists the node's multicast groups.
func (n *Node) Groups() []GroupStats {
	var list []GroupStats
	for _, c := range n.channels {
		s := GroupStats{Address: c.group.Description().String(), Stats: c.group.Stats()}
		c.mu.Lock()
		for _, h := range c.hearers {
			if h.hears {
				s.Peers++
			}
		}
		c.mu.Unlock()
		list = append(list, s)
	}
	return list
}

// SharesGroup reports whether the peer lists one of this node's multicast groups.
func (p *Peer) SharesGroup() bool { return len(p.hearers) > 0 }
