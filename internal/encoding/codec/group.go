package codec

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A group is a struct whose fields come and go. It encodes as a map from name to value.
// A public type becomes one by roleMembers, and this is a view of it.
type group struct {
	factory func(name string) any
	members *Members
}

func (p *Plan) groupAt(v unsafe.Pointer) group {
	return group{*(*func(string) any)(unsafe.Add(v, p.factoryOffset)), (*Members)(unsafe.Add(v, p.roleOffset))}
}

// Members are the values of a group. The zero value has none.
type Members struct {
	byName   map[string]*member
	declined map[string]bool // in the version, and not to be offered to the factory again
	decoded  bool            // the group holds a version, which later additions are not part of
}

type member struct {
	key   string // the name, encoded
	value any
	plan  *Plan
	ptr   unsafe.Pointer
	added bool // by the application, not by the factory
	state memberState
}

// A memberState is how a member relates to the version that its group holds.
type memberState uint8

const (
	held     memberState = iota
	unfilled             // added after the last snapshot, so no difference builds on its value
	absent               // added, but the version lacks it
)

func newMember(name string, value any) (*member, error) {
	plan, ptr, err := Of(value)
	if err != nil {
		return nil, err
	}
	return &member{key: string(appendString(nil, name)), value: value, plan: plan, ptr: ptr}, nil
}

// Has reports whether a name is in use, even if the version lacks it.
func (s *Members) Has(name string) bool { return s.byName[name] != nil }

// Add makes what value points to a member.
func (s *Members) Add(name string, value any) error {
	m, err := newMember(name, value)
	if err != nil {
		return err
	}
	if m.added = true; s.decoded {
		m.state = unfilled
	}
	s.put(name, m)
	return nil
}

func (s *Members) put(name string, m *member) {
	if s.byName == nil {
		s.byName = map[string]*member{}
	}
	s.byName[name] = m
	delete(s.declined, name)
}

// Remove forgets a member, if there is one of that name.
func (s *Members) Remove(name string) {
	if m := s.byName[name]; m != nil && s.decoded && m.state == held {
		s.decline(name)
	}
	delete(s.byName, name)
}

func (s *Members) decline(name string) {
	if s.declined == nil {
		s.declined = map[string]bool{}
	}
	s.declined[name] = true
}

// drop notes that the version has no such member.
func (s *Members) drop(name string) {
	delete(s.declined, name)
	if m := s.byName[name]; m != nil && m.added {
		m.state = absent
	} else {
		delete(s.byName, name)
	}
}

// Get returns the pointer of one of Names, or nil.
func (s *Members) Get(name string) any {
	if m := s.byName[name]; m != nil && m.state == held {
		return m.value
	}
	return nil
}

// Names lists the members that hold the group's version, sorted.
func (s *Members) Names() []string {
	return s.list(func(m *member) bool { return m.state == held })
}

// Added lists the members that came from Add, sorted. It is never nil.
func (s *Members) Added() []string { return s.list(func(m *member) bool { return m.added }) }

// Unfilled reports whether some member waits for a snapshot.
func (s *Members) Unfilled() bool {
	for _, m := range s.byName {
		if m.state == unfilled {
			return true
		}
	}
	return false
}

func (s *Members) list(wanted func(*member) bool) []string {
	names := make([]string, 0, len(s.byName))
	for name, m := range s.byName {
		if wanted(m) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (e *encoder) group(s *Members) error {
	n := 0
	for _, m := range s.byName {
		if m.state != absent {
			n++
		}
	}
	e.head(wireMap, n)
	for _, m := range s.byName {
		if m.state == absent {
			continue
		}
		e.verbatim(m.key)
		if err := e.value(m.plan, m.ptr); err != nil {
			return atKey(err, []byte(m.key))
		}
	}
	return nil
}

func (e *encoder) diffGroup(s *Members, old *branch) (bool, error) {
	list := e.openEntries(old)
	for _, m := range s.byName {
		if m.state == absent {
			continue
		}
		keyStart := len(e.B)
		e.verbatim(m.key)
		if err := e.pair(&list.pairList, keyStart, m.plan, m.ptr, list.visit(m.key)); err != nil {
			return false, atKey(err, []byte(m.key))
		}
	}
	return e.closeEntries(&list), nil
}

// eachMember reads n names, and has f read what follows each. It returns the names.
func (d *decoder) eachMember(n int, f func(name string) error) (map[string]bool, error) {
	seen := map[string]bool{}
	for range n {
		start := d.reader
		text, ok := d.str()
		if !ok {
			return nil, misfit("got a map with %v as a key, want a group", start.peek().kind)
		}
		name := buffer.String(text)
		if seen[name] {
			return nil, atKey(corrupt("the member comes twice"), start.skip())
		}
		seen[name] = true
		if err := f(name); err != nil {
			return nil, atKey(err, start.skip())
		}
	}
	return seen, nil
}

// group decodes a map of n entries into g.
func (d *decoder) group(g group, n int) error {
	seen, err := d.eachMember(n, func(name string) error { return d.member(g, name) })
	if err != nil {
		return err
	}
	s := g.members
	d.later(func() {
		s.decoded = true
		for name := range s.byName {
			if !seen[name] {
				s.drop(name)
			}
		}
		for name := range s.declined {
			if !seen[name] {
				s.drop(name)
			}
		}
	})
	return nil
}

// member decodes a member's whole value, or passes it if g does not want it.
func (d *decoder) member(g group, name string) (err error) {
	s := g.members
	m := s.byName[name]
	if m == nil && g.factory != nil && !s.declined[name] {
		if m, err = g.make(name); err != nil {
			return err
		}
		if m == nil {
			d.later(func() { s.decline(name) })
		}
	}
	if m == nil {
		d.skip()
		return nil
	}
	if err := m.plan.checkRelated(d.b); err != nil {
		return err
	}
	d.later(func() {
		m.state = held
		s.put(name, m)
	})
	return d.value(m.plan, m.ptr)
}

// make asks the factory for a member, and returns nil if it declines.
func (g group) make(name string) (m *member, err error) {
	err = guard(func() (err error) {
		value := g.factory(name)
		if v := reflect.ValueOf(value); value != nil && (v.Kind() != reflect.Pointer || !v.IsNil()) {
			m, err = newMember(name, value)
		}
		return err
	})
	if err != nil {
		return nil, misfit("the group's Factory: %s", err.Error())
	}
	return m, nil
}

func (d *decoder) patchGroup(g group, pairs int) error {
	_, err := d.eachMember(pairs, func(name string) error {
		if d.skipNil() {
			d.later(func() { g.members.drop(name) })
			return nil
		}
		start := d.reader
		op, pairs, err := d.operation()
		switch m := g.members.byName[name]; {
		case err != nil:
			return err
		case op == opReplace:
			return d.member(g, name)
		case m == nil && d.merging:
			return errGone()
		case m == nil || m.state == unfilled:
			d.reader = start
			d.skip()
			return nil
		case m.state == absent:
			return diverged("the member is missing")
		default:
			return d.edit(m.plan, m.ptr, op, pairs)
		}
	})
	return err
}
