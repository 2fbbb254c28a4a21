package link

import (
	"container/list"
	"math"
	"sync"
)

// A budget is the room in one lane. Senders get it in the order that they asked, so a large message
// is not passed for ever by small ones. One that holds more than an equal share keeps its place,
// and lets the others by until it does not.
type budget struct {
	mu      sync.Mutex
	limit   int64
	used    int64
	holders int64     // shares that use some of it
	waiting list.List // of *share, each once
}

// A share is one sender's part of a budget, whose lock guards it.
type share struct {
	used     int64
	requests *list.List    // of *request, oldest first; nil while it has none
	place    *list.Element // among the budget's waiting shares
}

// A request is for room that is not free yet.
type request struct {
	size    int64
	waker   Waker
	granted chan struct{}
	place   *list.Element // among its share's requests; nil once it is granted
}

// reserve takes room and returns nil, or returns a request for it.
func (b *budget) reserve(s *share, size int64, waker Waker) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting.Len() == 0 && !b.exceeds(s, size) && b.fits(size) {
		b.add(s, size)
		return nil
	}
	if s.requests == nil {
		s.requests, s.place = list.New(), b.waiting.PushBack(s)
	}
	c := &request{size: size, granted: make(chan struct{})}
	c.place = s.requests.PushBack(c)
	if b.grant(); c.place == nil {
		return nil
	}
	c.waker = waker
	return c
}

// fits lets a message larger than the limit go alone.
func (b *budget) fits(size int64) bool { return b.used == 0 || size <= b.limit-b.used }

func (b *budget) exceeds(s *share, size int64) bool {
	return s.used > 0 && size > b.limit/b.holders-s.used
}

func (b *budget) add(s *share, size int64) {
	if s.used > 0 {
		b.holders--
	}
	if s.used, b.used = s.used+size, b.used+size; s.used > 0 {
		b.holders++
	}
}

func (b *budget) grant() {
	for e := b.waiting.Front(); e != nil; {
		s, next := e.Value.(*share), e.Next()
		if c := s.requests.Front().Value.(*request); !b.exceeds(s, c.size) {
			if !b.fits(c.size) {
				return
			}
			b.add(s, c.size)
			if b.remove(s, c); s.requests != nil {
				if b.waiting.MoveToBack(e); next == nil {
					next = e
				}
			}
			if close(c.granted); c.waker != nil {
				go c.waker.RoomGranted() // whoever frees room may hold the locks that it takes
			}
		}
		e = next
	}
}

func (b *budget) remove(s *share, c *request) {
	s.requests.Remove(c.place)
	if c.place = nil; s.requests.Len() == 0 {
		b.waiting.Remove(s.place)
		s.requests, s.place = nil, nil
	}
}

// release gives room back. A negative size takes more, for a message that is larger than was reserved.
func (b *budget) release(s *share, size int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(s, -size)
	b.grant()
}

// withdraw gives up a request, or its room if it has been granted.
func (b *budget) withdraw(s *share, c *request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.place != nil {
		b.remove(s, c)
	} else {
		b.add(s, -c.size)
	}
	b.grant()
}

func (b *budget) unlimit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = math.MaxInt64
	b.grant()
}

func (b *budget) inUse() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}
