package queue

// A chain is a first-in, first-out list whose elements bring their own places, so that it allocates nothing.
type chain[T any] struct{ first, last *place[T] }

// A place is one element's in one chain.
type place[T any] struct {
	owner      *T // nil while it is not in the chain
	prev, next *place[T]
}

// front is nil if the chain is empty.
func (c *chain[T]) front() *T {
	if c.first == nil {
		return nil
	}
	return c.first.owner
}

// set puts owner at the end or takes it out, unless it is as wanted already.
func (c *chain[T]) set(p *place[T], owner *T, wanted bool) {
	if wanted {
		c.add(p, owner)
	} else {
		c.remove(p)
	}
}

func (c *chain[T]) add(p *place[T], owner *T) {
	if p.owner != nil {
		return
	}
	if p.owner, p.prev = owner, c.last; c.last == nil {
		c.first = p
	} else {
		c.last.next = p
	}
	c.last = p
}

func (c *chain[T]) remove(p *place[T]) {
	if p.owner == nil {
		return
	}
	if p.prev == nil {
		c.first = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		c.last = p.prev
	} else {
		p.next.prev = p.prev
	}
	*p = place[T]{}
}
