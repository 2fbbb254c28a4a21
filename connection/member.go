package connection

import (
	"slices"

	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// readAhead is the most that a Set holds of one connection.
const readAhead = 64 << 10

// A member is a connection in a Set, and the poller's Receiver for it.
// Set.mu guards its fields, and is held for the unexported methods.
type member struct {
	set    *Set
	conn   Connection
	source *poll.Source

	// The ring holds size bytes from head on. The first lent of them are the last event's Data.
	ring             []byte
	head, size, lent int

	unseen  bool   // its Connected event is to come
	err     error  // its Disconnected event is to come
	leaving bool   // Remove has begun, and settles what is left
	last    []byte // what a removed connection could not take back

	queued bool
	next   *member
}

// Space is the free part of the ring, up to its end.
func (m *member) Space() []byte {
	m.set.mu.Lock()
	defer m.set.mu.Unlock()
	if m.size == 0 {
		m.head = 0 // only here is no read under way
	}
	tail := (m.head + m.size) % readAhead
	return m.ring[tail:min(readAhead, tail+readAhead-m.size)]
}

func (m *member) Filled(n int) {
	m.set.mu.Lock()
	defer m.set.mu.Unlock()
	m.size += n
	m.enqueue()
}

func (m *member) Ended(err error) {
	m.set.mu.Lock()
	defer m.set.mu.Unlock()
	m.err = err
	m.enqueue()
}

// enqueue gives m a turn after all who are waiting, if it has an event.
func (m *member) enqueue() {
	if !m.queued && (len(m.last) > 0 || !m.leaving && (m.unseen || m.size > m.lent || m.err != nil)) {
		m.set.turns.push(m)
		wait.Signal(m.set.ready)
	}
}

// event takes m's next event, which is zero if it has none.
func (m *member) event() Event {
	e := Event{Conn: m.conn}
	switch {
	case len(m.last) > 0:
		e.Kind, e.Data, m.last = Data, m.last, nil
	case m.leaving:
	case m.unseen:
		e.Kind, m.unseen = Connected, false
		<-m.set.unseen
	case m.size > 0:
		m.lent, m.set.lent = min(m.size, readAhead-m.head), m
		e.Kind, e.Data = Data, slices.Clip(m.ring[m.head:m.head+m.lent])
	case m.err != nil:
		e.Kind, e.Err, m.err = Disconnected, m.err, nil
		m.set.forget(m)
	}
	return e
}

// release frees the bytes of the last event.
func (m *member) release() {
	m.head, m.size, m.lent = (m.head+m.lent)%readAhead, m.size-m.lent, 0
	if m.source != nil && !m.leaving {
		m.source.Resume()
	}
}

// takeAll returns a copy of the bytes that no event has shown.
func (m *member) takeAll() []byte {
	rest := make([]byte, m.size-m.lent)
	n := copy(rest, m.ring[(m.head+m.lent)%readAhead:])
	copy(rest[n:], m.ring)
	m.size = m.lent
	return rest
}

// memberQueue is first in, first out, and does not allocate.
type memberQueue struct{ first, last *member }

func (q *memberQueue) push(m *member) {
	if q.first == nil {
		q.first = m
	} else {
		q.last.next = m
	}
	q.last, m.queued = m, true
}

func (q *memberQueue) pop() *member {
	m := q.first
	if m != nil {
		if q.first = m.next; q.first == nil {
			q.last = nil
		}
		m.next, m.queued = nil, false
	}
	return m
}
