package core_test

import (
	"errors"
	"maps"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/replication/core"
)

// A link joins the master's node to one with replicas. Notices keep their order. Snapshots and changes
// take room until they arrive, which they do in any order, and sometimes twice.
type link struct {
	*world
	features uint64
	grouped  bool
	slow     bool
	largest  int
	stalled  bool
	lost     bool

	free    int
	waiting []*room

	up, down, urgent []packet
	bulk             []packet

	subscribers map[uint64]*core.Subscriber
	replicas    []*replica
	lastNumber  uint64
}

type packet struct {
	kind    wire.Kind
	fields  []byte // a notice's
	number  uint64
	version core.Version
	body    buffer.Slice
	room    int
}

type room struct {
	cursor  *core.Cursor
	size    int
	granted bool
}

const linkRoom = 600

func (l *link) Supports(feature uint64) bool { return l.features&feature != 0 }
func (l *link) SharesGroup() bool            { return l.grouped }

func (l *link) Stalled() bool {
	if l.stalled {
		l.excuse(stalled)
	}
	return l.stalled
}

func (l *link) Fits(size int) error {
	if size > l.largest {
		l.excuse(tooLarge)
		return fault.ErrTooLarge
	}
	return nil
}

func (l *link) excuse(why reason) {
	for _, r := range l.replicas {
		r.excuses |= why
	}
}

func (l *link) Notify(kind wire.Kind, fields []byte) {
	if p := (packet{kind: kind, fields: slices.Clone(fields)}); kind >= core.KindSnapshot && kind <= core.KindNewer {
		l.down = append(l.down, p)
		for _, r := range l.replicas {
			if s := wire.Read(fields); kind == core.KindEnd && r.numbers[s.Uint()] {
				r.refused = true
			}
		}
	} else {
		l.up = append(l.up, p)
	}
}

func (l *link) Urgent(kind wire.Kind, fields []byte) {
	p := packet{kind: kind, fields: slices.Clone(fields)}
	if kind == core.KindNewest {
		l.urgent = append(l.urgent, p)
	} else {
		l.up = append(l.up, p)
	}
}

func (l *link) fits(size int) bool { return size <= l.free || l.free == linkRoom }

func (l *link) giveBack(size int) {
	for l.free += size; len(l.waiting) > 0 && l.fits(l.waiting[0].size); l.waiting = l.waiting[1:] {
		r := l.waiting[0]
		r.granted, l.free = true, l.free-r.size
		l.resumes = append(l.resumes, r.cursor)
	}
}

// The world is the master's Sink.

func (w *world) Reserve(c *core.Cursor, size int) bool {
	r, ok := c.Room.(*room)
	if l := c.Feed.Peer.(*link); ok && (r.size > 100) != (size > 100) { // it is on the wrong connection
		w.Release(c)
		return w.Reserve(c, size)
	} else if !ok {
		r = &room{cursor: c, size: size}
		if c.Room = r; len(l.waiting) == 0 && l.fits(size) {
			r.granted, l.free = true, l.free-size
		} else {
			l.waiting = append(l.waiting, r)
			w.seen["full link"]++
		}
	}
	return r.granted
}

func (w *world) Release(c *core.Cursor) {
	r, ok := c.Room.(*room)
	l := c.Feed.Peer.(*link)
	if c.Room = nil; ok && r.granted {
		l.giveBack(r.size)
	} else if ok {
		l.waiting = slices.DeleteFunc(l.waiting, func(other *room) bool { return other == r })
		l.giveBack(0)
	}
}

func (w *world) Send(kind wire.Kind, to []*core.Cursor, v core.Version, body buffer.Slice) {
	for _, c := range to {
		r, ok := c.Room.(*room)
		if !ok || !r.granted {
			w.fail("version %d is sent without room", v)
		}
		l, p := c.Feed.Peer.(*link), packet{kind: kind, number: c.Feed.Number, version: v, body: body.Retain(), room: r.size}
		if kind == core.KindSnapshot {
			p.number = c.Subscriber.Number
		} else if c.Subscriber != nil {
			w.seen["catching up"]++
		}
		c.Room, l.bulk = nil, append(l.bulk, p)
	}
	if len(to) > 1 {
		w.seen["shared send"]++
	}
}

func (w *world) ResumeSoon(c *core.Cursor) {
	w.resumes = append(w.resumes, c)
	w.seen["long catching up"]++
}

func (w *world) Narrow(_ *core.Feed, change *buffer.Buffer) (buffer.Slice, error) {
	if c := parse(change.B); !c.unnarrowable {
		c.narrowed = true
		return buffer.Whole(w.encode(c, change.Len()/2)), nil
	}
	for _, l := range w.links {
		l.excuse(unnarrowable)
	}
	return buffer.Slice{}, errors.New("it is no group")
}

func (w *world) Gone(s *core.Subscriber) { delete(s.Feed.Peer.(*link).subscribers, s.Number) }

// deliverUp is the master's driver, as it reads a link.
func (l *link) deliverUp() {
	p := l.up[0]
	l.up = l.up[1:]
	r := wire.Read(p.fields)
	number := r.Uint()
	switch p.kind {
	case core.KindSubscribe, core.KindResubscribe:
		q, replaced := core.ReadRequest(p.kind, number, &r)
		l.subscribers[q.Number] = new(core.Subscriber)
		l.master.Subscribe(l.subscribers[q.Number], l, q, l.subscribers[replaced])
	default:
		if s := l.subscribers[number]; s != nil {
			l.master.Receive(s, p.kind, &r)
		}
	}
	if r.Err() != nil {
		l.fail("a message of kind %#x is malformed", p.kind)
	}
}

func (l *link) deliverNotice(queue *[]packet) {
	p := (*queue)[0]
	*queue = (*queue)[1:]
	fields := wire.Read(p.fields)
	number := fields.Uint()
	for _, r := range l.replicas {
		if r.number == number {
			r.ended = r.ended || p.kind == core.KindEnd
			r.Receive(p.kind, &fields)
		}
	}
}

func (l *link) deliverBulk() {
	i := 0
	if l.rand.IntN(3) == 0 {
		i = l.rand.IntN(len(l.bulk))
	}
	p := l.bulk[i]
	for _, r := range l.replicas {
		switch {
		case p.kind == core.KindSnapshot && r.number == p.number:
			r.snapshotArrives(p.version)
			r.Snapshot(p.version, nil, p.body)
		case p.kind == core.KindChange && r.feed == p.number && r.mode == core.Stream:
			r.changeArrives(p.version, len(p.body.Data))
			r.Change(p.version, p.body)
		}
	}
	if l.grouped && l.rand.IntN(8) == 0 {
		l.seen["repeat"]++
		return
	}
	l.bulk = slices.Delete(l.bulk, i, i+1)
	p.body.Release()
	l.giveBack(p.room)
}

func (l *link) lose() {
	l.lost = true
	for _, number := range slices.Sorted(maps.Keys(l.subscribers)) {
		if s := l.subscribers[number]; s != nil {
			l.master.Unsubscribe(s)
		}
	}
	for _, p := range l.bulk {
		p.body.Release()
		l.giveBack(p.room)
	}
	l.up, l.down, l.urgent, l.bulk = nil, nil, nil, nil
	for _, r := range l.replicas {
		r.Lost(errLost)
	}
}
