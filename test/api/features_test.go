package api

import (
	"fmt"
	"go/types"
	"strings"

	"github.com/collage/collage/internal/testutil/apitest"
)

// features has a line for each thing about pkg that a program can depend on. A compatible change
// only adds lines. They are text, and not the compiler's export data, so that they outlast Go's releases.
func features(pkg *types.Package) []string {
	d := describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			d.add(object, "const %s %s = %s", name, d.text(object.Type()), object.Val().ExactString())
		case *types.Var:
			d.add(object, "var %s %s", name, d.text(object.Type()))
		case *types.Func:
			d.add(object, "func %s%s", name, d.signature(object.Signature()))
		case *types.TypeName:
			if object.Exported() {
				d.declared(object)
			}
		}
	}
	return d.lines
}

type describer struct {
	pkg   *types.Package
	lines []string
}

func (d *describer) add(object types.Object, format string, args ...any) {
	if object.Exported() {
		d.lines = append(d.lines, strings.TrimPrefix(d.pkg.Path(), apitest.Module)+": "+fmt.Sprintf(format, args...))
	}
}

// text spells a type without the names of parameters, which callers don't see.
func (d *describer) text(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return "func" + d.signature(t)
	case *types.Slice:
		return "[]" + d.text(t.Elem())
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == d.pkg {
			return ""
		}
		return strings.TrimPrefix(other.Path(), apitest.Module)
	})
}

func (d *describer) signature(sig *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, d.text(v.Type()))
		}
		if last := len(parts) - 1; variadic {
			parts[last] = "..." + parts[last][len("[]"):]
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	text := d.parameters(sig.TypeParams()) + list(sig.Params(), sig.Variadic())
	switch results := sig.Results(); results.Len() {
	case 0:
		return text
	case 1:
		return text + " " + d.text(results.At(0).Type())
	default:
		return text + " " + list(results, false)
	}
}

func (d *describer) parameters(list *types.TypeParamList) string {
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, p.Obj().Name()+" "+d.text(p.Constraint()))
	}
	return strings.TrimSuffix("["+strings.Join(parts, ", ")+"]", "[]")
}

func (d *describer) declared(object *types.TypeName) {
	name := object.Name()
	named, ok := object.Type().(*types.Named)
	if !ok {
		d.add(object, "type %s = %s", name, d.text(types.Unalias(object.Type())))
		return
	}
	head := name + d.parameters(named.TypeParams())
	switch under := named.Underlying().(type) {
	case *types.Struct:
		d.add(object, "type %s struct", head)
		if d.fields(name, under) == under.NumFields() && types.Comparable(named) {
			d.add(object, "type %s is comparable", name)
		}
	case *types.Interface:
		d.add(object, "type %s %s", head, d.demands(under))
	default:
		d.add(object, "type %s %s", head, d.text(under))
	}
	for receiver, t := range map[string]types.Type{name: named, "*" + name: types.NewPointer(named)} {
		for m := range types.NewMethodSet(t).Methods() {
			if receiver == name || types.NewMethodSet(named).Lookup(m.Obj().Pkg(), m.Obj().Name()) == nil {
				d.add(m.Obj(), "type %s has (%s) %s%s", name, receiver, m.Obj().Name(), d.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

// fields returns how many are exported.
func (d *describer) fields(name string, s *types.Struct) (exported int) {
	for i := range s.NumFields() {
		f := s.Field(i)
		d.add(f, "%s", strings.TrimSpace(fmt.Sprintf("type %s has %s %s %s", name, f.Name(), d.text(f.Type()), s.Tag(i))))
		if f.Exported() {
			exported++
		}
	}
	return exported
}

// demands is one line for all that an implementation needs, since a new method would break each.
func (d *describer) demands(i *types.Interface) string {
	if !i.IsMethodSet() {
		return d.text(i)
	}
	var names []string
	for m := range i.Methods() {
		if !m.Exported() {
			return "sealed interface"
		}
		names = append(names, m.Name())
	}
	return "interface{" + strings.Join(names, ", ") + "}"
}
