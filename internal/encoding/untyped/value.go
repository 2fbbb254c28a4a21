// Package untyped reads and changes, by path, a value that was decoded without its Go type.
//
// A path has keys and indexes with dots between them. It leads through a graph's references, through the
// names of registered types, and into packed arrays. In a graph it may start at a pointee, as in "#12.Name".
package untyped

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/collage/collage/internal/encoding/codec"
)

var (
	// ErrPath reports a path that can't be read.
	ErrPath = errors.New("bad path")
	// ErrMissing reports a path that leads nowhere.
	ErrMissing = errors.New("no such field")
)

// A Value holds what the codec puts into an `any`. It is not safe for concurrent use, not even for reading.
type Value struct {
	Root any

	spelled map[unsafe.Pointer]map[string]any // for each map, the keys that only a search would find
}

// Changed says that other code has written to Root.
func (v *Value) Changed() { v.spelled = nil }

// A Part is what a path leads to.
type Part struct {
	// Value is what an `any` holds, but a codec.Array for a raw value, and a Struct for one of its elements.
	Value   any
	Type    string // the registered name that came with it
	Pointee int64  // its number in a graph, or -1
}

// A Struct is an element of a packed array, or a field of one.
type Struct struct {
	Layout codec.Layout
	Data   []byte
}

var rootKey = codec.ReferenceTo(0)

// Pointees returns the table of a graph, and nil for any other value.
func Pointees(root any) map[any]any {
	table, _ := root.(map[any]any)
	if _, ok := table[rootKey]; !ok {
		return nil
	}
	return table
}

// Reference returns the number of the pointee that x refers to.
func Reference(x any) (number uint64, ok bool) {
	o, _ := x.(codec.Opaque)
	return o.Reference()
}

// Untag takes a value of a registered type apart.
func Untag(x any) (name string, value any, ok bool) {
	if m, _ := x.(map[any]any); len(m) == 1 {
		for key, value := range m {
			o, _ := key.(codec.Opaque)
			name, ok = o.TypeName()
			return name, value, ok
		}
	}
	return "", nil, false
}

// Get returns a part, which shares the value's memory.
func (v *Value) Get(path string) (Part, error) {
	steps, err := split(path)
	if err != nil {
		return Part{}, err
	}
	x, steps, err := v.start(steps)
	for ; err == nil && len(steps) > 0; steps = steps[1:] {
		x, err = v.child(v.content(x).Value, steps[0])
	}
	return v.content(x), err
}

// start returns where a path begins, and the steps from there.
func (v *Value) start(steps []step) (any, []step, error) {
	table := Pointees(v.Root)
	if table == nil {
		return v.Root, steps, nil
	}
	if len(steps) == 0 || steps[0].quoted || steps[0].name[0] != '#' {
		return rootKey, steps, nil
	}
	number, err := strconv.ParseUint(steps[0].name[1:], 10, 64)
	key := codec.ReferenceTo(number)
	if _, ok := table[key]; err != nil || !ok {
		return nil, nil, steps[0].missing("is a graph with")
	}
	return key, steps[1:], nil
}

// content steps through references and the names of types.
func (v *Value) content(x any) Part {
	p := Part{Pointee: -1}
	for range codec.MaxDepth { // pointers to pointers may form a cycle
		if name, inner, ok := Untag(x); ok {
			x, p.Type = inner, cmp.Or(p.Type, name)
		} else if number, ok := Reference(x); ok && Pointees(v.Root) != nil {
			x, p.Pointee = Pointees(v.Root)[x], int64(number)
		} else {
			break
		}
	}
	p.Value = view(x)
	return p
}

func view(x any) any {
	if a, ok := codec.ArrayOf(x); ok {
		return a
	}
	return x
}

func (v *Value) child(x any, s step) (any, error) {
	switch x := x.(type) {
	case map[string]any:
		if child, ok := x[s.name]; ok {
			return child, nil
		}
	case map[any]any:
		if key, ok := v.key(x, s); ok {
			return x[key], nil
		}
	case []any:
		i, err := s.index(len(x))
		if err != nil {
			return nil, err
		}
		return x[i], nil
	case codec.Array, Struct:
		part, err := packedChild(x, s)
		if err != nil {
			return nil, err
		}
		return part.load(), nil
	}
	return nil, s.missing("has")
}

// key finds the one that a step stands for. Where two are spelled alike, quotes choose the string.
func (v *Value) key(m map[any]any, s step) (any, bool) {
	_, hasString := m[s.name]
	if hasString && s.quoted {
		return s.name, true
	}
	if number, ok := s.integer(); ok {
		if _, ok := m[number]; ok {
			return number, true
		}
	}
	if key, ok := v.spelledKeys(m)[s.name]; ok {
		return key, true
	}
	return s.name, hasString
}

func (v *Value) spelledKeys(m map[any]any) map[string]any {
	identity := reflect.ValueOf(m).UnsafePointer()
	keys, ok := v.spelled[identity]
	if !ok {
		keys = map[string]any{}
		for key := range m {
			switch key.(type) {
			case string, int64, uint64:
			default:
				keys[codec.SpellKey(key)] = key
			}
		}
		if v.spelled == nil {
			v.spelled = map[unsafe.Pointer]map[string]any{}
		}
		v.spelled[identity] = keys
	}
	return keys
}

// packedChild returns the memory of an element or a field.
func packedChild(x any, s step) (Struct, error) {
	if a, ok := x.(codec.Array); ok {
		i, err := s.index(a.Len())
		if err != nil {
			return Struct{}, err
		}
		return Struct{a.Layout, a.Data[i*a.Layout.Size():][:a.Layout.Size()]}, nil
	}
	whole := x.(Struct)
	for _, f := range whole.Layout.Fields() {
		if f.Name == s.name {
			return Struct{f.Layout, whole.Data[f.Offset:][:f.Layout.Size()]}, nil
		}
	}
	return Struct{}, s.missing("has")
}

// load gives an array or a number in place of s, if that is what it is.
func (s Struct) load() any {
	if elem, ok := s.Layout.Elem(); ok {
		return codec.Array{Layout: elem, Data: s.Data}
	}
	if s.Layout.Fields() == nil {
		return s.Layout.Load(s.Data)
	}
	return s
}

// A Key is one of a map, or the name of a field.
type Key struct {
	Value any
	Text  string // a string as it is, or how another kind is printed
	Step  string // as a path spells it
}

// Keys lists those of a map in the order of their steps, and the fields of a Struct in their own. It reports false for anything else.
func Keys(x any) (keys []Key, ok bool) {
	switch x := x.(type) {
	case map[string]any:
		for key := range x {
			keys = append(keys, Key{key, key, stepOf(key, false)})
		}
	case map[any]any:
		for key := range x {
			keys = append(keys, Key{key, codec.SpellKey(key), stepOf(key, true)})
		}
	case Struct:
		for _, f := range x.Layout.Fields() {
			keys = append(keys, Key{f.Name, f.Name, stepOf(f.Name, false)})
		}
		return keys, true
	default:
		return nil, false
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Compare(a.Step, b.Step) })
	return keys, true
}

// ChangePath turns the path of a replica's change into one for Get: it takes out the names of registered types.
func (v *Value) ChangePath(path string) string {
	steps, err := split(path)
	if err != nil {
		return path
	}
	var kept []string
	x := v.Root
	for _, s := range steps {
		if name, inner, ok := Untag(x); ok && name == s.name {
			x = inner
			continue
		}
		spelled := s.String()
		if table := Pointees(v.Root); table != nil && kept == nil {
			key, _, _ := v.start([]step{s})
			x = table[key]
		} else {
			if _, byName := x.(map[string]any); byName {
				spelled = stepOf(s.name, false)
			}
			x, _ = v.child(x, s)
		}
		kept = append(kept, spelled)
	}
	return strings.Join(kept, ".")
}

// FieldOf finds a field or an element of a layout by its path.
func FieldOf(l codec.Layout, path string) (part codec.Layout, offset int, err error) {
	steps, err := split(path)
	for _, s := range steps {
		if elem, ok := l.Elem(); ok {
			i, err := s.index(l.Size() / elem.Size())
			if err != nil {
				return l, 0, err
			}
			l, offset = elem, offset+i*elem.Size()
			continue
		}
		fields := l.Fields()
		i := slices.IndexFunc(fields, func(f codec.Field) bool { return f.Name == s.name })
		if i < 0 {
			return l, 0, fmt.Errorf("%w: the layout %.200v has no %.200q", ErrMissing, l, s.name)
		}
		l, offset = fields[i].Layout, offset+fields[i].Offset
	}
	return l, offset, err
}
