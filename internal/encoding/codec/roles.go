package codec

import (
	"reflect"
	"strings"
)

// A public type declares that it is a group or a watched array with the tag `collage:"role"` on
// an unexported field. A type that is defined from it keeps the tag, and one that embeds it has
// it as a field.
const (
	roleMembers = "members" // a Members, beside a field Factory func(name string) any
	roleWatcher = "watcher" // a struct whose pointer is a Watcher
	roleGrid    = "grid"    // the Grid of such a struct
)

func roleOf(f reflect.StructField) string {
	if f.IsExported() {
		return ""
	}
	return f.Tag.Get("collage")
}

func hasRole(t reflect.Type) bool {
	for f := range t.Fields() {
		if roleOf(f) != "" {
			return true
		}
	}
	return false
}

// roleField returns the one field of t that has a role. As that stands for all of t,
// no other field may be one that would be sent, but for a group's Factory.
func roleField(t reflect.Type) (found reflect.StructField, err error) {
	n := 0
	for f := range t.Fields() {
		if roleOf(f) != "" {
			found = f
			n++
		}
	}
	if n != 1 {
		return found, refuse("%v needs one field with a collage tag, and has %d", t, n)
	}
	for f := range t.Fields() {
		if isSent(f) && f.Name != found.Name && (f.Name != "Factory" || roleOf(found) != roleMembers) {
			return found, refuse("%v is sent as its field %s alone, so %s would be lost", t, found.Name, f.Name)
		}
	}
	return found, nil
}

// byRole compiles a struct for which hasRole holds.
func (c compiler) byRole(p *Plan) error {
	f, err := roleField(p.typ)
	switch {
	case err != nil:
		return err
	case roleOf(f) == roleMembers:
		return c.group(p, f)
	case roleOf(f) == roleWatcher:
		return c.watched(p, f)
	default:
		return refuse("the field %s of %v can't have the collage tag %q", f.Name, p.typ, roleOf(f))
	}
}

func (c compiler) group(p *Plan, members reflect.StructField) (err error) {
	if members.Type != reflect.TypeFor[Members]() {
		return refuse("the members of %v are a %v, not a codec.Members", p.typ, members.Type)
	}
	factory, ok := p.typ.FieldByName("Factory")
	if !ok || len(factory.Index) > 1 || factory.Type != reflect.TypeFor[func(string) any]() {
		return refuse("the group %v lacks the field Factory func(name string) any", p.typ)
	}
	p.kind, p.roleOffset, p.factoryOffset = kindGroup, int(members.Offset), int(factory.Offset)
	if p.key, err = c.compile(reflect.TypeFor[string]()); err == nil {
		p.elem, err = c.compile(memberType)
	}
	return err
}

func (c compiler) watched(p *Plan, watcher reflect.StructField) error {
	t := watcher.Type
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(reflect.TypeFor[Watcher]()) {
		return refuse("the watcher of %v is a %v, not a struct whose pointer is a codec.Watcher", p.typ, t)
	}
	f, err := roleField(t)
	if err != nil {
		return err
	}
	if roleOf(f) != roleGrid || f.Type.PkgPath() != reflect.TypeFor[Range]().PkgPath() || !strings.HasPrefix(f.Type.Name(), "Grid[") {
		return refuse("the watcher %v lacks a codec.Grid with the collage tag %q", t, roleGrid)
	}
	grid, err := c.compile(f.Type)
	if err != nil {
		return err
	}
	p.kind, p.watcher, p.roleOffset, p.byName = kindStruct, t, int(watcher.Offset), grid.byName
	for _, field := range grid.fields {
		field.offset += int(watcher.Offset + f.Offset)
		p.fields = append(p.fields, field)
	}
	return nil
}
