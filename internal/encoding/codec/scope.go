package codec

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"
)

// A Part names a piece of a value.
type Part struct {
	Path     string // fields, map keys and group members, with dots between; empty for the value itself
	Ranged   bool   // only the elements From up to To of a slice or array
	From, To int
}

// A place is somewhere in a value, and in its shadow.
type place struct {
	plan *Plan          // nil if not even the type is known any more
	v    unsafe.Pointer // nil if the value has nothing there
	old  *node          // nil if the shadow has nothing there
}

// A scope is what the parts ask of one place. Unless it is whole, that is a struct, map or group
// with children, or a slice or array with ranges.
type scope struct {
	place
	whole    bool
	children map[string]*scope // by encoded key
	ranges   []span            // of elements
	field    *field            // if the place is one
}

// merge adds another scope of the same place.
func (s *scope) merge(other *scope) {
	if s.whole {
		return
	}
	if other.whole {
		*s = *other
		return
	}
	s.ranges = append(s.ranges, other.ranges...)
	for key, child := range other.children {
		if mine := s.children[key]; mine != nil {
			mine.merge(child)
		} else {
			s.children[key] = child
		}
	}
}

func (part Part) scope(root place) (*scope, error) {
	var steps []string
	if part.Path != "" {
		steps = strings.Split(part.Path, ".")
	}
	s, err := part.resolve(root, steps)
	if err != nil {
		return nil, fmt.Errorf("path %q: %w", part.Path, err)
	}
	return s, nil
}

// resolve follows the rest of the path. Past something that is nil or gone it only checks the path.
func (part Part) resolve(start place, steps []string) (*scope, error) {
	whole := &scope{place: start, whole: true}
	if len(steps) == 0 && !part.Ranged {
		return whole, nil
	}
	here, err := start.target()
	if err == nil && here.v != nil && here.plan != nil && here.plan.watcher != nil {
		err = here.plan.watcherAt(here.v).Refresh() // a range is checked against the Grid
	}
	if err != nil {
		return nil, err
	}
	s := &scope{place: here}
	switch {
	case here.plan == nil && (here.old == nil || here.old.branch == nil):
		err = errors.New("it leads through a value that is nil or gone")
	case here.plan == nil:
	case len(steps) == 0:
		s.ranges, err = []span{{part.From, part.To}}, part.checkRange(here)
	default:
		s.children, err = part.descend(here, steps)
	}
	if err != nil {
		return nil, err
	}
	if here.v == nil || here.plan.isNil(here.v) || !here.plan.editable(here.old) {
		return whole, nil
	}
	return s, nil
}

// editable reports whether a difference can build on n, rather than replace it.
func (p *Plan) editable(n *node) bool {
	switch {
	case n == nil:
		return false
	case p.raw != nil:
		return n.is(wireBinary) && n.desc == p.raw.desc
	case p.kind == kindArray || p.kind == kindSlice:
		return n.is(wireArray)
	default:
		return n.is(wireMap)
	}
}

// target steps through pointers and interfaces.
func (pl place) target() (_ place, err error) {
	for range maxTrail {
		switch {
		case pl.plan == nil || pl.plan.kind != kindPointer && pl.plan.kind != kindAny:
			return pl, nil
		case pl.plan.kind == kindPointer:
			if pl.plan = pl.plan.elem; pl.v != nil {
				pl.v = *(*unsafe.Pointer)(pl.v)
			}
		case pl.v == nil || *(*any)(pl.v) == nil:
			pl.plan, pl.v = nil, nil
		default:
			if pl.plan, pl.v, err = unbox(*(*any)(pl.v)); err != nil {
				return pl, err
			}
		}
	}
	return pl, refuse("nested more than %d deep", maxDepth)
}

func (part Part) checkRange(pl place) error {
	if pl.plan.kind != kindArray && pl.plan.kind != kindSlice {
		return fmt.Errorf("a range needs a slice or an array, not %v", pl.plan.typ)
	}
	length := pl.plan.length
	if pl.v != nil {
		length = pl.plan.items(pl.v).len
	}
	if part.From < 0 || part.From > part.To || part.To > length {
		return fmt.Errorf("the range [%d:%d] is out of bounds for a length of %d", part.From, part.To, length)
	}
	return nil
}

// descend takes the next name off the path. As a name may hold dots, it is the longest that leads on.
func (part Part) descend(pl place, steps []string) (map[string]*scope, error) {
	var failure error
	for n := len(steps); n > 0; n-- {
		key, child, f := pl.child(strings.Join(steps[:n], "."))
		if key == "" {
			continue
		}
		s, err := part.resolve(child, steps[n:])
		if err == nil {
			s.field = f
			return map[string]*scope{key: s}, nil
		}
		if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		return nil, failure
	}
	if inlined := pl.inlined(strings.Join(steps, ".")); len(inlined) > 0 && !part.Ranged {
		return inlined, nil
	}
	return nil, fmt.Errorf("%v has no %q", pl.plan.typ, steps[0])
}

// inlined returns the fields that an inlined struct of that name brought.
func (pl place) inlined(name string) map[string]*scope {
	fields := map[string]*scope{}
	for i := range pl.plan.fields {
		if f := &pl.plan.fields[i]; strings.HasPrefix(f.goName, name+".") {
			fields[f.key] = &scope{place: pl.field(f), whole: true, field: f}
		}
	}
	return fields
}

// child finds a field, key or member in the value or the shadow. The key is empty if neither has it.
func (pl place) child(name string) (key string, child place, f *field) {
	p := pl.plan
	switch {
	case p.kind == kindStruct:
		if f = p.fieldNamed(name); f == nil {
			return "", child, nil
		}
		return f.key, pl.field(f), f
	case p.kind == kindMap && p.key.kind == kindString:
		if child.plan = p.elem; pl.v == nil {
			break
		}
		if found := p.at(pl.v).MapIndex(reflect.ValueOf(name).Convert(p.key.typ)); found.IsValid() {
			var elem reflect.Value
			elem, child.v = p.elem.alloc()
			elem.Set(found)
		}
	case p.kind != kindGroup:
		return "", child, nil
	case pl.v != nil:
		if m := p.groupAt(pl.v).members.byName[name]; m != nil && m.state != absent {
			child.plan, child.v = m.plan, m.ptr
		}
	}
	key = string(appendString(nil, name))
	if child.old = pl.old.entry(key); child.old == nil && child.v == nil {
		key = ""
	}
	return key, child, nil
}

func (pl place) field(f *field) place {
	child := place{plan: f.plan, old: pl.old.entry(f.key)}
	if pl.v != nil {
		child.v = f.in(pl.v)
	}
	return child
}

// fieldNamed goes by a field's Go path, then by its name on the wire, then by its promoted Go name.
func (p *Plan) fieldNamed(name string) *field {
	var promoted *field
	for i := range p.fields {
		f := &p.fields[i]
		if f.goName == name {
			return f
		}
		if f.level > 0 && strings.HasSuffix(f.goName, "."+name) && (promoted == nil || f.level < promoted.level) {
			promoted = f
		}
	}
	if i, ok := p.byName[name]; ok {
		return &p.fields[i]
	}
	return promoted
}

// entry is what n, which may be nil, has at an encoded key, or nil.
func (n *node) entry(key string) *node {
	if n != nil && n.is(wireMap) {
		if i := n.find(key, 0); i >= 0 {
			return &n.entries[i].node
		}
	}
	return nil
}
