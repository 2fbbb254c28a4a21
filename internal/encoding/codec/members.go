package codec

import (
	"reflect"

	"github.com/collage/collage/internal/encoding/buffer"
)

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
	seen, err := d.eachMember(n, func(name string) error {
		_, err := d.member(g, name)
		return err
	})
	if err != nil {
		return err
	}
	s := g.members
	d.later(func() {
		s.decoded = true
		s.dropUnless(func(name string) bool { return seen[name] })
	})
	return nil
}

// dropUnless drops the members, declined ones too, that the version lacks.
func (s *Members) dropUnless(inVersion func(name string) bool) {
	for name := range s.byName {
		if !inVersion(name) {
			s.drop(name)
		}
	}
	for name := range s.declined {
		if !inVersion(name) {
			s.drop(name)
		}
	}
}

// member decodes a member's whole value, or passes it if g does not want it.
func (d *decoder) member(g group, name string) (taken bool, err error) {
	s := g.members
	m := s.byName[name]
	if _, _, isReference := d.atReference(); isReference && d.graph != nil && m != nil && !m.added {
		m = nil // it is another pointee now, and the old one may live on
	}
	if m == nil && g.factory != nil && !s.declined[name] {
		if m, err = g.make(name); err != nil {
			return false, err
		}
		if m == nil {
			d.later(func() { s.Remove(name); s.decline(name) })
		}
	}
	if m == nil {
		d.skip()
		d.skippedMember = true
		return false, nil
	}
	d.later(func() {
		m.state = held
		s.put(name, m)
	})
	if d.graph != nil {
		if number, ok := d.reference(); ok {
			return true, d.referMember(m, number)
		}
	}
	if err := m.plan.checkRelated(d.b); err != nil {
		return false, err
	}
	reuse := d.reuse
	d.reuse = reuse && m.state == held && s.byName[name] == m
	defer func() { d.reuse = reuse }()
	return true, d.value(m.plan, m.ptr)
}

// make asks the factory for a member, and returns nil if it declines.
func (g group) make(name string) (m *member, err error) {
	err = guard(func() (err error) {
		value := g.factory(name)
		if v := reflect.ValueOf(value); value != nil && (v.Kind() != reflect.Pointer || !v.IsNil()) {
			m, err = newMember(value)
		}
		return err
	})
	if err != nil {
		return nil, misfit("the group's Factory: %s", err.Error())
	}
	return m, nil
}

func (d *decoder) patchGroup(g group, pairs int) error {
	s := g.members
	seen, err := d.eachMember(pairs, func(name string) error {
		defer d.leave(d.enterName(name))
		return d.patchMember(g, name)
	})
	if err == nil && d.derived { // the snapshot was compared with the held members alone
		d.later(func() { s.dropUnless(func(name string) bool { return seen[name] || s.Get(name) != nil }) })
	}
	return err
}

func (d *decoder) patchMember(g group, name string) error {
	m, had := g.members.byName[name], g.members.Get(name) != nil
	if d.skipNil() {
		if d.later(func() { g.members.drop(name) }); had {
			d.note(Removed)
		}
		return nil
	}
	start := d.reader
	op, pairs, err := d.operation()
	switch {
	case err != nil:
		return err
	case op == opReplace:
		d.written = 0
		switch taken, err := d.member(g, name); {
		case err != nil:
			return err
		case taken && had && d.graph == nil:
			d.noteWhole(m.plan)
		case taken && had:
			d.note(Modified)
		case taken:
			d.note(Added)
		case had:
			d.note(Removed)
		}
		return nil
	case m == nil && d.merging:
		return errGone()
	case m == nil || m.state == unfilled:
		d.reader, d.skippedMember = start, true
		d.skip()
		return nil
	case m.state == absent:
		return diverged("the member is missing")
	default:
		return d.edit(m.plan, m.ptr, op, pairs)
	}
}
