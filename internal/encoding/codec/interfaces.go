package codec

import (
	"reflect"
	"unsafe"
)

// A value of a registered type is sent as a map of one entry, whose key is a tag: the type's name.

// boxed writes an interface, or its shadow.
func (e *encoder) boxed(p *Plan, v unsafe.Pointer) error {
	c, plan, v, err := p.unbox(v)
	switch {
	case err != nil:
		return err
	case c == nil:
		e.null()
		return nil
	case e.inKey && (c.tag != "" || p.graph) && holdsPointer(plan.typ):
		return refuse("a key holds a %v, and pointers mean nothing as keys on another node", plan.typ)
	case c.tag == "":
		return e.value(plan, v)
	}
	if err := e.descend(p); err != nil {
		return err
	}
	e.head(wireMap, 1)
	e.verbatim(c.tag)
	err = e.value(plan, v)
	e.depth--
	return err
}

// unbox returns what an interface or its shadow holds. All is nil if that is.
func (p *Plan) unbox(v unsafe.Pointer) (*concrete, *Plan, unsafe.Pointer, error) {
	if p.kind == kindBox && pointerAt(v) != nil {
		b := (*box)(v)
		return b.of, b.of.plan.shadow, b.value(), nil
	}
	c, err := p.concreteAt(v)
	if c == nil {
		return nil, nil, nil, err
	}
	return c, c.plan, c.in(v), nil
}

// tag returns the name of the next value's type, if it has one.
func (r reader) tag() ([]byte, bool) {
	if t := r.next(); t.kind != wireMap || t.n != 1 {
		return nil, false
	}
	return r.extension(extTag)
}

// tagged decodes a value of a registered type for an interface of p's type. It reports false, having
// read nothing, for another value, which only an `any` can take.
func (d *decoder) tagged(p *Plan) (x reflect.Value, ok bool, err error) {
	name, isTagged := d.tag()
	var r registration
	if isTagged && !d.untypedGraph {
		r = registeredAs(name)
	}
	switch {
	case r.appliesTo(p) && r.typ.Implements(p.typ):
	case p.isAny():
		return x, false, nil
	case !isTagged:
		return x, false, misfit("got %v without the name of its type, want %v; the sender needs an interface there, and object.RegisterType", d.peek().kind, p.typ)
	case r.typ == nil:
		return x, false, misfit("got the type %.64q for %v, which is not registered here; call object.RegisterType with that name", name, p.typ)
	default:
		return x, false, misfit("got the type %q, and %v is no %v", name, r.typ, p.typ)
	}
	plan, err := For(r.typ)
	if err == nil {
		err = d.spend(1, plan.size)
	}
	if err != nil {
		return x, false, err
	}
	d.next()
	d.skip()
	x, v := plan.alloc()
	return x, true, d.fresh(plan, v)
}

// iface decodes into an interface.
func (d *decoder) iface(p *Plan, v unsafe.Pointer) error {
	typed, ok, err := d.tagged(p)
	if err != nil {
		return err
	}
	if ok {
		d.later(func() { p.at(v).Set(typed) })
		return nil
	}
	x, err := d.dynamic()
	switch {
	case err != nil:
	case d.private:
		*(*any)(v) = x
	default:
		d.later(func() { *(*any)(v) = x })
	}
	return err
}

// patchInterface patches a copy of what the interface at v holds, and puts the copy in its place.
func (d *decoder) patchInterface(p *Plan, v unsafe.Pointer, op, pairs int) error {
	held := p.at(v).Elem()
	if !held.IsValid() && d.merging {
		return errGone()
	}
	if !held.IsValid() || d.hops > maxTrail {
		return diverged("there is nothing to apply the difference to")
	}
	var name []byte
	if op == opEntries && pairs > 0 {
		name, _ = d.extension(extTag)
	}
	tagged := name != nil && pairs == 1 && registeredAs(name).typ == held.Type()
	if _, unknown := held.Interface().(map[any]any); !tagged && (!p.isAny() || name != nil && !unknown) {
		if d.merging {
			return errGone()
		}
		return diverged("it holds a " + held.Type().String() + ", and the difference is for another type")
	}
	if m, ok := held.Interface().(map[string]any); ok && !tagged && op == opEntries && !d.stringKeys(pairs) {
		held = reflect.ValueOf(WithAnyKeys(m))
	}
	plan, err := For(held.Type())
	if err != nil {
		return diverged("it holds a " + held.Type().String())
	}
	x, tmp := plan.alloc()
	x.Set(held)
	d.hops++
	defer func() { d.hops-- }()
	if tagged {
		d.skip()
		err = d.patch(plan, tmp)
		d.later(func() { p.at(v).Set(x) })
		return err
	}
	err = d.edit(plan, tmp, op, pairs)
	d.later(func() { *(*any)(v) = withStringKeys(x.Interface()) })
	return err
}

var anyPlan, _ = For(reflect.TypeFor[any]()) // which can't fail
