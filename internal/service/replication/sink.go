package replication

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/replication/core"
)

// PackedMark starts a change that is a list of a Packer's packs. MessagePack has no use for this byte.
const PackedMark = 0xc1

// IsPacked reports whether a change is such a list.
func IsPacked(change []byte) bool { return len(change) > 0 && change[0] == PackedMark }

// A sink sends for a Master's core, whose lock guards it.
type sink struct{ *Master }

// A reservation is a cursor's room on its link.
type reservation struct {
	master *Master
	cursor *core.Cursor
	sender *link.Sender
	room   link.Room
}

// RoomGranted implements link.Waker.
func (r *reservation) RoomGranted() { r.master.step(func(c *core.Master) { c.Resume(r.cursor) }) }

// Each feed is a sender of its own.
type feedReservation struct {
	reservation
	own link.Sender
}

// A subscriber's snapshot and the changes that it catches up on come from one Sender for its whole
// node, so that however many replicas map at once, each feed keeps its share of the link.
type subscriber struct {
	core.Subscriber
	reservation
}

func (m *Master) newSubscriber(sender *link.Sender) *subscriber {
	sub := new(subscriber)
	sub.reservation = reservation{master: m, cursor: &sub.Cursor, sender: sender}
	sub.Room = &sub.reservation
	return sub
}

func (s sink) Reserve(c *core.Cursor, size int) bool {
	if c.Room == nil { // a feed's first change
		feed := &feedReservation{own: c.Feed.Peer.(*node.Peer).NewSender()}
		feed.reservation = reservation{master: s.Master, cursor: c, sender: &feed.own}
		c.Room = &feed.reservation
	}
	r := c.Room.(*reservation)
	return r.sender.Reserve(&r.room, size, r)
}

func (sink) Release(c *core.Cursor) {
	if r, ok := c.Room.(*reservation); ok {
		r.room.Release()
	}
}

func (s sink) Send(kind wire.Kind, to []*core.Cursor, v core.Version, body buffer.Slice) {
	number := func(c *core.Cursor) uint64 {
		if kind != core.KindChange {
			return c.Subscriber.Number
		}
		return c.Feed.Number
	}
	var origin wire.Fields
	if kind == core.KindRankedSnapshot {
		origin = (&core.Origin{Settings: s.settings, Lineage: *s.core.Lineage()}).Append(nil)
	}
	if len(to) == 1 { // clearing the list below would cost a twentieth of a small commit
		to[0].Room.(*reservation).room.Send(kind, append(make(wire.Fields, 0, 24).Uint(number(to[0])).Uint(uint64(v)), origin...), body)
		return
	}
	recipients := make([]fanout.Recipient, 0, 16)
	for _, c := range to {
		recipients = append(recipients, fanout.Recipient{Room: c.Room.(*reservation).room.Take(), Number: number(c)})
	}
	s.service.node.Fanout().Send(kind, recipients, append(make(wire.Fields, 0, 16).Uint(uint64(v)), origin...), body)
}

func (sink) ResumeSoon(c *core.Cursor) { go c.Room.(*reservation).RoomGranted() }

func (s sink) Gone(sub *core.Subscriber) {
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	s.service.subscribers.Delete(attach.Address{Peer: sub.Feed.Peer.(*node.Peer), Number: sub.Number})
}

func (s sink) Narrow(f *core.Feed, change *buffer.Buffer) (buffer.Slice, error) {
	if part, ok := s.narrowed[f]; ok {
		return part.Retain(), nil
	}
	return narrow(change, f.Selection)
}

func narrow(change *buffer.Buffer, selection []string) (buffer.Slice, error) {
	if IsPacked(change.B) { // the replica says why it can't take a pack
		return buffer.Whole(change.Retain()), nil
	}
	return Encoded(func(out *buffer.Buffer) error { return codec.NarrowDiff(out, change.B, selection) })
}

// narrowAhead makes the long copies that the core's Commit would else make under m.mu.
func (m *Master) narrowAhead(change *buffer.Buffer) {
	if change.Len() <= link.Small {
		return
	}
	feeds := m.core.Selections()
	if len(feeds) == 0 {
		return
	}
	parts := map[*core.Feed]buffer.Slice{}
	unlocked(&m.mu, func() {
		for _, f := range feeds {
			if part, err := narrow(change, f.Selection); err == nil { // Narrow reports an error
				parts[f] = part
			}
		}
	})
	m.narrowed = parts
}

func (m *Master) forgetNarrowed() {
	for _, part := range m.narrowed {
		part.Release()
	}
	m.narrowed = nil
}
