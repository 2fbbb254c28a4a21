package connection

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"sync"

	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// EventKind tells what happened to a connection of a Set.
type EventKind int

// The kinds of Event, in the order in which one connection has them.
const (
	Connected    EventKind = iota + 1 // a listener of the set accepted Conn
	Data                              // bytes arrived
	Disconnected                      // Conn has ended, left the set, and is closed
)

func (k EventKind) String() string {
	switch k {
	case Connected:
		return "Connected"
	case Data:
		return "Data"
	case Disconnected:
		return "Disconnected"
	}
	return "EventKind(" + strconv.Itoa(int(k)) + ")"
}

// An Event is what Select returns.
type Event struct {
	Kind EventKind
	Conn Connection
	Data []byte // valid until the next Select
	Err  error  // why Conn ended: io.EOF if the peer closed it
}

var errSetClosed = fmt.Errorf("connection set: %w", net.ErrClosed)

// Set is Collage's ConnectionSet: it waits on many connections of any transport, fairly.
// One goroutine calls Select, and any may call the other methods. Make one with NewSet.
type Set struct {
	poller    *poll.Poller
	pace      poll.Pace
	ready     chan struct{}
	life      context.Context // its cause is the error of every call once it has ended
	end       context.CancelCauseFunc
	accepting sync.WaitGroup
	unseen    chan struct{} // one for each Connected event that awaits its Select

	// edit orders changes of membership. The poller calls members with a lock of its own
	// held, so its Add and Remove run under edit, and never under mu.
	edit sync.Mutex

	mu        sync.Mutex // guards the rest, and the members' fields
	members   map[Connection]*member
	listeners map[Listener]bool
	turns     memberQueue // those that have an event
	lent      *member     // owns the last event's Data
	failures  []error     // of listeners
}

// maxUnseen stops accepting while nobody selects.
const maxUnseen = 64

// NewSet returns an empty set. Close it when done.
func NewSet() *Set {
	s := &Set{
		ready:     make(chan struct{}, 1),
		unseen:    make(chan struct{}, maxUnseen),
		members:   map[Connection]*member{},
		listeners: map[Listener]bool{},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	var err error
	if s.poller, err = poll.New(); err != nil {
		s.end(fmt.Errorf("connection set: %w", err))
	}
	return s
}

// Add makes the set read c, at most 64 KiB ahead of Select. Until c is removed, nothing
// else may read it, and its read deadline does not apply. Writing is as before.
func (s *Set) Add(c Connection) error { return s.add(c, false) }

func (s *Set) add(c Connection, accepted bool) error {
	if !identifiable(c) {
		return fmt.Errorf("connection set: can't add a %T: it must be a pointer, or comparable", c)
	}
	s.edit.Lock()
	defer s.edit.Unlock()
	if err := context.Cause(s.life); err != nil {
		return err
	}
	m := &member{set: s, conn: c, ring: make([]byte, readAhead), unseen: accepted}
	s.mu.Lock()
	if base, ok := own(c); s.members[c] != nil || ok && base.inSet.Swap(true) {
		s.mu.Unlock()
		return fmt.Errorf("connection set: %s is in a set already", c.Description())
	}
	s.members[c] = m
	m.enqueue()
	s.mu.Unlock()

	source := s.poller.Add(c, m)
	s.mu.Lock()
	m.source = source
	s.mu.Unlock()
	source.Resume() // a Select may have made room before it could know the source
	return nil
}

func identifiable(v any) bool { return v != nil && reflect.ValueOf(v).Comparable() }

// AddListener makes the set accept from l until either is closed.
// Each connection joins the set, with a Connected event.
func (s *Set) AddListener(l Listener) error {
	if !identifiable(l) {
		return fmt.Errorf("connection set: can't add a %T: it must be a pointer, or comparable", l)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.life); err != nil {
		return err
	}
	if s.listeners[l] {
		return fmt.Errorf("connection set: the listener on %s is in the set already", l.Description())
	}
	s.listeners[l] = true
	s.accepting.Go(func() {
		err := s.accept(l)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.life.Err() != nil {
			return
		}
		if errors.Is(err, net.ErrClosed) {
			delete(s.listeners, l)
			return
		}
		s.failures = append(s.failures, fmt.Errorf("connection set: listener on %s: %w", l.Description(), err))
		wait.Signal(s.ready)
	})
	return nil
}

func (s *Set) accept(l Listener) error {
	for {
		c, err := l.Accept(s.life)
		if err != nil {
			return err
		}
		select {
		case s.unseen <- struct{}{}:
			if err = s.add(c, true); err == nil {
				continue
			}
			<-s.unseen
		case <-s.life.Done():
		}
		_ = c.Close()
		return err
	}
}

// Remove takes c out of the set, and reports whether it was in it. c stays open, and no
// byte is lost: those that were read ahead come first in c's next Read. Only if c is of a
// type from outside this library do they come as one last Data event.
func (s *Set) Remove(c Connection) bool {
	if !identifiable(c) {
		return false
	}
	s.edit.Lock()
	defer s.edit.Unlock()
	s.mu.Lock()
	m := s.members[c]
	if m != nil {
		m.leaving = true
	}
	s.mu.Unlock()
	if m == nil {
		return false
	}
	m.source.Remove()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(m)
	if m.unseen {
		m.unseen = false
		<-s.unseen
	}
	rest := m.takeAll()
	if u, ok := c.(poll.Unreader); ok {
		u.Unread(rest)
	} else {
		m.last = rest
		m.enqueue()
	}
	return true
}

func (s *Set) forget(m *member) {
	delete(s.members, m.conn)
	if base, ok := own(m.conn); ok {
		base.inSet.Store(false)
	}
}

// Select returns the next event. Connections take turns, one event each. Its error is
// ctx's, one matching net.ErrClosed after Close, or, once, that of a listener that failed.
func (s *Set) Select(ctx context.Context) (Event, error) {
	for {
		if err := ctx.Err(); err != nil && s.life.Err() == nil {
			return Event{}, err
		}
		event, err := s.next()
		if event.Kind == Disconnected {
			_ = event.Conn.Close()
		}
		if event.Kind != 0 || err != nil {
			return event, err
		}
		if err := s.poller.Wait(ctx, s.ready, &s.pace); err != nil {
			return Event{}, err
		}
	}
}

// next takes back the last event's bytes, and returns the event whose turn it is, if any.
func (s *Set) next() (Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lent != nil {
		s.lent.release()
		s.lent = nil
	}
	// Under the lock, or the end of a member that Close has closed could pass for news.
	if s.life.Err() != nil {
		wait.Signal(s.ready) // for any other waiter
		return Event{}, context.Cause(s.life)
	}
	if len(s.failures) > 0 {
		err := s.failures[0]
		s.failures = s.failures[1:]
		return Event{}, err
	}
	for m := s.turns.pop(); m != nil; m = s.turns.pop() {
		if event := m.event(); event.Kind != 0 {
			m.enqueue()
			return event, nil
		}
	}
	select {
	case <-s.ready: // stale, and would keep the waiter from polling
	default:
	}
	return Event{}, nil
}

// Close closes the set, and the connections and listeners in it. To keep a connection,
// Remove it first.
func (s *Set) Close() error {
	s.mu.Lock()
	s.end(errSetClosed)
	listeners := s.listeners
	s.listeners = nil
	s.mu.Unlock()
	wait.Signal(s.ready)
	for l := range listeners {
		_ = l.Close()
	}
	s.accepting.Wait()

	s.edit.Lock()
	defer s.edit.Unlock()
	s.mu.Lock()
	members := s.members
	s.members = nil
	s.mu.Unlock()
	var closing sync.WaitGroup // side by side, as each may wait for its peer
	for c, m := range members {
		closing.Go(func() {
			_ = c.Close()
			m.source.Remove()
		})
	}
	closing.Wait()
	if s.poller == nil {
		return nil
	}
	return s.poller.Close()
}
