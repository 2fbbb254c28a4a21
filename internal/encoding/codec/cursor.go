package codec

import (
	"reflect"
	"strings"
	"unsafe"
)

// A cursor goes through the entries of a map or the members of a group. Cursors are reused, so
// that comparing a map allocates nothing.
type cursor struct {
	plan       *Plan
	length     int
	*entryCopy // lasts until the next entry

	copies     []entryCopy // of the entries that are read in one go
	left       []entryCopy // of those
	unread     int
	iter       reflect.MapIter
	encodedKey []byte
	members    []namedMember // of a group, those that are left
}

type entryCopy struct {
	key, elem           unsafe.Pointer
	keyValue, elemValue reflect.Value
}

type namedMember struct {
	name string
	*member
}

func (e *encoder) openCursor(p *Plan, v unsafe.Pointer) *cursor {
	c := p.newCursor()
	if p.kind == kindMap {
		m := p.at(v)
		c.length, c.unread = m.Len(), m.Len()
		c.iter.Reset(m)
		return c
	}
	for name, m := range p.groupAt(v).members.byName {
		if m.state == held || m.state == unfilled && !e.heldOnly {
			c.members = append(c.members, namedMember{name, m})
		}
	}
	c.length = len(c.members)
	return c
}

func (p *Plan) newCursor() *cursor {
	c, ok := p.cursors.Get().(*cursor)
	if !ok {
		c = &cursor{plan: p, copies: make([]entryCopy, 1)}
		if p.elem.kind == kindPointer {
			c.copies = make([]entryCopy, lookAhead)
		}
		for i := range c.copies {
			c.entryCopy = &c.copies[i]
			c.keyValue, c.key = p.key.alloc()
			c.keepElem()
		}
	}
	c.entryCopy = &c.copies[0]
	return c
}

// keepElem leaves the present copy of the element to whoever points into it.
func (c *cursor) keepElem() { c.elemValue, c.elem = c.plan.elem.alloc() }

func (c *cursor) next() bool {
	if c.plan.kind == kindGroup {
		last := len(c.members) - 1
		if last >= 0 {
			*(*string)(c.key), *(*memberPointer)(c.elem) = c.members[last].name, c.members[last].value
			c.members[last], c.members = namedMember{}, c.members[:last]
		}
		return last >= 0
	}
	if len(c.left) == 0 && !c.read() {
		return false
	}
	c.entryCopy, c.left = &c.left[0], c.left[1:]
	return true
}

func (c *cursor) read() bool {
	n := 0
	for ; n < min(len(c.copies), c.unread) && c.iter.Next(); n++ {
		c.copies[n].keyValue.SetIterKey(&c.iter)
		c.copies[n].elemValue.SetIterValue(&c.iter)
	}
	c.left, c.unread = c.copies[:n], c.unread-n
	if elem := c.plan.elem; elem.kind == kindPointer {
		var sum byte
		for i := range c.left {
			sum += elem.elem.touch(pointerAt(c.left[i].elem))
		}
		loaded(sum)
	}
	return n > 0
}

func (c *cursor) close() {
	c.iter.Reset(reflect.Value{})
	for i := range min(max(c.length, 1), len(c.copies)) {
		c.copies[i].keyValue.SetZero()
		c.copies[i].elemValue.SetZero()
	}
	c.left, c.length = nil, 0
	clear(c.members)
	c.members = c.members[:0]
	c.plan.cursors.Put(c)
}

// keyAt returns the cursor's key as a table has it: a string as it is, and any other encoded.
// An encoded key lasts until the next entry.
func (e *encoder) keyAt(c *cursor) (string, error) {
	p := c.plan.key
	if p.kind == kindString {
		return *(*string)(c.key), nil
	}
	if !p.simpleKey() && !c.keyValue.Equal(c.keyValue) {
		return "", refuse("a key holds NaN, so it can never be found again")
	}
	start, was := len(e.B), e.inKey
	e.inKey = true
	err := e.value(p, c.key)
	c.encodedKey = append(c.encodedKey[:0], e.B[start:]...)
	e.B, e.inKey = e.B[:start], was
	if err != nil {
		return "", at(err, "[key]")
	}
	return view(c.encodedKey), nil
}

// keepKey returns a key from keyAt that lasts.
func (p *Plan) keepKey(key string) string {
	if p.key.kind == kindString {
		return key
	}
	return strings.Clone(key)
}

// key writes a key from keyAt.
func (w writer) key(p *Plan, key string) {
	if p.key.kind == kindString {
		w.head(wireString, len(key))
	}
	w.verbatim(key)
}

func (p *Plan) atKey(err error, key string) error {
	if p.key.kind == kindString {
		return atKey(err, appendString(nil, key))
	}
	return atKey(err, bytesOf(key))
}

// addKey adds to a set, which may be nil, a key that must not be in it.
func (p *Plan) addKey(set map[string]bool, key string) (map[string]bool, error) {
	if set[key] {
		return nil, p.errSameKey(key)
	}
	if set == nil {
		set = map[string]bool{}
	}
	set[p.keepKey(key)] = true
	return set, nil
}

func (p *Plan) errSameKey(key string) error {
	return p.atKey(refuse("two keys have the same encoding"), key)
}
