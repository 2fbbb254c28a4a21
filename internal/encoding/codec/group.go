package codec

import (
	"reflect"
	"slices"
	"unsafe"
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

// A memberPointer is encoded as what it holds, without the name of its type.
type memberPointer any

var memberType = reflect.TypeFor[memberPointer]()

type member struct {
	value memberPointer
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

func newMember(value any) (*member, error) {
	plan, ptr, err := Of(value)
	if err != nil {
		return nil, err
	}
	return &member{value: value, plan: plan, ptr: ptr}, nil
}

// Has reports whether a name is in use, even if the version lacks it.
func (s *Members) Has(name string) bool { return s.byName[name] != nil }

// Add makes what value points to a member.
func (s *Members) Add(name string, value any) error {
	m, err := newMember(value)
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
