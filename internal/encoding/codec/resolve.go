package codec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// A Part names a piece of a value.
type Part struct {
	Path     string // fields, indexes, keys and members, with dots between; empty for the value itself
	Ranged   bool   // only the elements From up to To of a slice or array
	From, To int
}

// A place is somewhere in a value, and in its shadow.
type place struct {
	plan *Plan
	v    unsafe.Pointer // nil if the value has nothing there
	old  unsafe.Pointer // nil if the shadow has nothing there
}

// A resolver turns a Part into a scope.
type resolver struct {
	Part
	differ *differ
	hops   int

	// In a graph:
	scopes scopes     // takes those of the pointees that the path leads into
	trail  []*pointee // on the path so far
}

func (r *resolver) scope(root place) (*scope, error) {
	s, err := r.resolve(root, r.Path, r.Path != "")
	if err != nil {
		return nil, fmt.Errorf("path %q: %w", r.Path, err)
	}
	return s, nil
}

// resolve follows the rest of the path, if there is more. Past something that is nil or gone it only checks the path.
func (r *resolver) resolve(pl place, rest string, more bool) (s *scope, err error) {
	p := pl.plan
	switch {
	case !more && !r.Ranged:
		r.reachFrom(pl)
		return nil, nil
	case p.kind == kindReference:
		return nil, r.intoPointee(pl, rest, more)
	case p.kind == kindPointer, p.kind == kindInterface:
		if r.hops++; r.hops > maxTrail {
			return nil, refuse("nested more than %d deep", MaxDepth)
		}
		defer func() { r.hops-- }()
		in, err := pl.inside()
		if err != nil {
			return nil, err
		}
		if s, err = r.resolve(in, rest, more); err != nil && p.kind == kindInterface && in.old == nil && pl.old != nil && pl.v != nil {
			if _, gone := r.resolve(place{plan: p, old: pl.old}, rest, more); gone == nil { // with the type that it held
				return nil, nil
			}
		}
		return s, err
	}
	if pl.v != nil {
		if err := p.refresh(pl.v); err != nil { // a range is checked against the Grid
			return nil, err
		}
	}
	if more {
		s, err = r.descend(pl, rest)
	} else {
		s, err = r.ranged(pl)
	}
	if err != nil || pl.v == nil || pl.old == nil || !p.editable(pl.v, pl.old) || pl.rearranged(s) {
		return nil, err
	}
	return s, nil
}

// inside steps through a pointer or an interface.
func (pl place) inside() (place, error) {
	var in place
	if pl.plan.kind != kindInterface {
		if in.plan = pl.plan.elem; pl.v != nil {
			in.v = pointerAt(pl.v)
		}
		if pl.old != nil && pl.plan.kind == kindPointer {
			in.old = pointerAt(pl.old)
		}
		return in, nil
	}
	if pl.v != nil {
		c, plan, v, err := pl.plan.unbox(pl.v)
		if err != nil {
			return in, err
		}
		if c != nil {
			in.plan, in.v = plan, v
		}
	}
	if b := (*box)(pl.old); b != nil && b.of != nil && (in.plan == nil || b.of.word == pointerAt(pl.v)) {
		in.plan, in.old = b.of.plan, b.value()
	}
	if in.plan == nil {
		return in, errors.New("it leads through a value that is nil or gone")
	}
	return in, nil
}

func (r *resolver) intoPointee(pl place, rest string, more bool) error {
	in, _ := pl.inside()
	t := r.differ.graph.find(in.plan, in.v)
	if t == nil {
		if pl.old != nil && in.v == nil { // what it held may be named
			if was := r.differ.graph.find(in.plan, pointerAt(pl.old)); was != nil {
				in.old = was.copy
			}
		}
		_, err := r.resolve(in, rest, more)
		return err
	}
	in.old, r.trail = t.copy, append(r.trail, t)
	s, err := r.resolve(in, rest, more)
	if r.trail = r.trail[:len(r.trail)-1]; err == nil {
		r.scopes.add(t, s)
	}
	return err
}

// reachFrom adds the pointees below a place. It does not go back up, through those that the path has passed.
func (r *resolver) reachFrom(pl place) {
	if !pl.plan.refers || pl.old == nil {
		return
	}
	var found []*pointee
	seen := map[*pointee]bool{}
	reach := func(p *Plan, address unsafe.Pointer) {
		if t := r.differ.graph.find(p, address); !seen[t] && !slices.Contains(r.trail, t) {
			seen[t], found = true, append(found, t)
			r.scopes.add(t, nil)
		}
	}
	pl.plan.eachReference(pl.old, reach)
	for i := 0; i < len(found); i++ {
		found[i].plan.eachReference(found[i].copy, reach)
	}
}

// rearranged reports a graph's slice whose elements may have moved. A part of that would lose pointees on the way.
func (pl place) rearranged(s *scope) bool {
	p := pl.plan
	if p.kind != kindSlice || !p.refers {
		return false
	}
	now, was := p.items(pl.v), p.shadow.items(pl.old)
	if now.len != was.len {
		return true
	}
	for i := s.ranges[0].From; i < s.ranges[0].To; i++ {
		if p.identityAt(now, i) != p.shadow.identityAt(was, i) {
			return true
		}
	}
	return false
}

// lengths are those of an array or slice in the value and in the shadow.
func (pl place) lengths() (now, was int) {
	p := pl.plan
	if now, was = p.length, p.length; pl.v != nil {
		now = p.items(pl.v).len
	}
	switch {
	case pl.old == nil:
	case p.raw != nil:
		was = len(p.packed(pl.old)) / p.raw.size
	default:
		was = p.shadow.items(pl.old).len
	}
	return now, was
}

func (pl place) item(i int) place {
	p, item := pl.plan, place{plan: pl.plan.elem}
	now, was := pl.lengths()
	if pl.v != nil && i < now {
		item.v = p.index(p.items(pl.v).data, i)
	}
	if pl.old != nil && i < was && p.raw == nil {
		item.old = p.shadow.index(p.shadow.items(pl.old).data, i)
	}
	return item
}

func (r *resolver) ranged(pl place) (*scope, error) {
	if !pl.plan.isList() {
		return nil, fmt.Errorf("a range needs a slice or an array, not %v", pl.plan.typ)
	}
	if length, _ := pl.lengths(); r.From < 0 || r.From > r.To || r.To > length {
		return nil, fmt.Errorf("the range [%d:%d] is out of bounds for a length of %d", r.From, r.To, length)
	}
	for i := r.From; i < r.To && pl.plan.refers; i++ {
		r.reachFrom(pl.item(i))
	}
	return &scope{ranges: []Range{{r.From, r.To}}, items: map[int]*scope{}}, nil
}

// descend takes the next name off the path. As a name may hold dots, it is the longest that leads on.
func (r *resolver) descend(pl place, path string) (*scope, error) {
	var failure error
	for name, end := range names(path) {
		child, wrap, ok := r.child(pl, name)
		if !ok {
			continue
		}
		s, err := r.resolve(child, strings.TrimPrefix(path[end:], "."), end < len(path))
		if err == nil {
			return wrap(s), nil
		}
		if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		return nil, failure
	}
	inlined := &scope{fields: map[int]*scope{}}
	for i, f := range pl.plan.fields {
		if strings.HasPrefix(f.goName, path+".") && !r.Ranged {
			inlined.fields[i] = nil
			r.reachFrom(pl.field(i))
		}
	}
	if len(inlined.fields) > 0 {
		return inlined, nil
	}
	return nil, pl.lacks(firstName(path))
}

// child finds a field, element, key or member in the value or the shadow. With wrap its scope becomes that of pl.
func (r *resolver) child(pl place, name string) (child place, wrap func(*scope) *scope, ok bool) {
	switch p := pl.plan; p.kind {
	case kindStruct:
		i := p.fieldNamed(name)
		if i < 0 {
			return child, nil, false
		}
		return pl.field(i), func(s *scope) *scope { return &scope{fields: map[int]*scope{i: s}} }, true
	case kindArray, kindSlice:
		i, err := strconv.Atoi(name)
		if now, was := pl.lengths(); err != nil || i < 0 || i >= max(now, was) {
			return child, nil, false
		}
		return pl.item(i), func(s *scope) *scope { return &scope{ranges: []Range{{i, i + 1}}, items: map[int]*scope{i: s}} }, true
	case kindMap, kindGroup:
		key, child, signed, ok := r.differ.entryNamed(pl, name)
		if signed { // 0.0 and -0.0 are one key in the value, and two in the shadow
			return child, func(*scope) *scope { return nil }, ok
		}
		return child, func(s *scope) *scope { return &scope{keys: map[string]keyScope{key: {child.v, s}}} }, ok
	default:
		return child, nil, false
	}
}

// lacks says why a place has no child of that name.
func (pl place) lacks(name string) error {
	switch p := pl.plan; {
	case p.isList():
		if _, err := strconv.Atoi(name); err != nil {
			return fmt.Errorf("%v needs an index, not %q", p.typ, name)
		}
		length, _ := pl.lengths()
		return fmt.Errorf("the index %s is out of bounds for a length of %d", name, length)
	case p.kind == kindMap:
		if _, ok := p.key.parseKey(name); !ok && p.key.kind != kindInterface {
			return fmt.Errorf("%q is not a key of %v", name, p.typ)
		}
		return fmt.Errorf("%v has no %q, and had none in the last version", p.typ, name)
	case p.kind == kindCoder, p.kind == kindTime, p.kind == kindRecords, p.kind == kindOpaque:
		return fmt.Errorf("%v is sent whole, so a path can't lead into it", p.typ)
	case p.kind == kindStruct:
		if f, ok := p.typ.FieldByName(name); ok && !isSent(f) {
			return fmt.Errorf("the field %s of %v is not sent", name, p.typ)
		}
	}
	return fmt.Errorf("%v has no %q", pl.plan.typ, name)
}

func (pl place) field(i int) place {
	f := &pl.plan.fields[i]
	child := place{plan: f.plan}
	if pl.v != nil {
		child.v = f.in(pl.v)
	}
	if was := &pl.plan.shadow.fields[i]; pl.old != nil && !was.omitted(pl.old) {
		child.old = was.in(pl.old)
	}
	return child
}

// fieldNamed goes by a field's Go path, then by its name on the wire, then by its promoted Go name.
// It returns -1 if there is none.
func (p *Plan) fieldNamed(name string) int {
	promoted := -1
	for i := range p.fields {
		f := &p.fields[i]
		if f.goName == name {
			return i
		}
		if f.level > 0 && strings.HasSuffix(f.goName, "."+name) && (promoted < 0 || f.level < p.fields[promoted].level) {
			promoted = i
		}
	}
	if i, ok := p.byName[name]; ok {
		return i
	}
	return promoted
}
