package untyped

import (
	"errors"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
)

// maxItems keeps a mistaken length from taking all memory. Packed arrays have their own limit.
const maxItems = 1 << 26

// An edit returns what takes the place of a part, which is nil if it is new.
type edit func(old any) (any, error)

// removed is what an edit returns to take a key or an item out.
type removed struct{}

// Set puts a number, bool, string, time or map at a path. The part keeps its registered type, unless x is nil.
//
// Like the other edits, it adds the keys that are missing, appends at the index after a list's last, and
// changes nothing if it fails. A new key is an integer if the path spells it as one, without quotes.
func (v *Value) Set(path string, x any) error {
	if x == nil {
		return v.edit(path, func(any) (any, error) { return nil, nil })
	}
	return v.edit(path, inside(func(old any) (any, error) {
		wide, isFloat := x.(float64)
		if _, wasNarrow := old.(float32); isFloat && wasNarrow && (float64(float32(wide)) == wide || wide != wide) {
			return float32(wide), nil // so that writing what was read is no change
		}
		return x, nil
	}))
}

// inside applies an edit to what a registered type holds.
func inside(f edit) edit {
	return func(old any) (any, error) {
		name, inner, tagged := Untag(old)
		if !tagged {
			return f(old)
		}
		x, err := f(inner)
		if err != nil {
			return nil, err
		}
		return tag(name, x)
	}
}

func tag(name string, x any) (any, error) {
	key, err := codec.TypeKey(name)
	return map[any]any{key: x}, err
}

// SetType names the registered type of a part. An empty name takes that away.
func (v *Value) SetType(path, name string) error {
	return v.edit(path, func(old any) (any, error) {
		if _, inner, tagged := Untag(old); tagged {
			old = inner
		}
		if name == "" {
			return old, nil
		}
		return tag(name, old)
	})
}

// SetArray puts a copy of n elements at a path, or zeros if data is nil. An array of that layout and length keeps its memory.
func (v *Value) SetArray(path string, l codec.Layout, n int, data []byte) error {
	return v.edit(path, inside(func(old any) (any, error) {
		if a, ok := codec.ArrayOf(old); ok && data != nil && a.Layout.Equal(l) && a.Len() == n {
			buffer.Move(a.Data, data)
			return old, nil
		}
		return newArray(l, n, data)
	}))
}

func newArray(l codec.Layout, n int, data []byte) (any, error) {
	x, memory, err := codec.NewArray(l, n)
	buffer.Move(memory, data)
	return x, err
}

// Resize gives a list or a packed array a length, and makes a list of anything else. What it adds is nil or zero.
func (v *Value) Resize(path string, n int) error {
	return v.edit(path, inside(func(old any) (any, error) {
		if a, ok := view(old).(codec.Array); ok {
			return newArray(a.Layout, n, a.Data)
		}
		if n < 0 || n > maxItems {
			return nil, fmt.Errorf("a list has at most %d items, not %d", maxItems, uint(n))
		}
		list := make([]any, n)
		was, _ := old.([]any)
		copy(list, was)
		return list, nil
	}))
}

// Remove takes out a key, or an item of a list. Later items move up.
func (v *Value) Remove(path string) error {
	if path == "" {
		return fmt.Errorf("%w: the whole value can't be removed", ErrPath)
	}
	if _, err := v.Get(path); err != nil {
		return err
	}
	return v.edit(path, func(any) (any, error) { return removed{}, nil })
}

// Copy returns a part with its registered type, in memory of its own, for Put.
func (v *Value) Copy(path string) (copied any, err error) {
	p, err := v.Get(path)
	if err != nil {
		return nil, err
	}
	switch x := p.Value.(type) {
	case codec.Array:
		copied, err = newArray(x.Layout, x.Len(), x.Data)
	case Struct:
		copied, err = x.unpack()
	case []any, map[string]any, map[any]any:
		if Pointees(v.Root) != nil {
			return nil, errors.New("a part of a graph can't be copied, as its references lead out of it")
		}
		err = codec.Transcode(&copied, &p.Value)
	default:
		copied = x
	}
	if err != nil || p.Type == "" {
		return copied, err
	}
	return tag(p.Type, copied)
}

func (s Struct) unpack() (fields any, err error) {
	one, err := newArray(s.Layout, 1, s.Data)
	var list [1]any
	if err == nil {
		err = codec.Transcode(&list, &one)
	}
	return list[0], err
}

// Put is Set for what Copy has returned.
func (v *Value) Put(path string, copied any) error {
	return v.edit(path, func(any) (any, error) { return copied, nil })
}

func (v *Value) edit(path string, f edit) error {
	steps, err := split(path)
	switch {
	case err != nil:
		return err
	case len(steps) > codec.MaxDepth:
		return fmt.Errorf("%w: a value is nested at most %d deep", ErrPath, codec.MaxDepth)
	case Pointees(v.Root) != nil && path != "":
		return errors.New("a graph can only be read")
	}
	root, err := v.below(v.Root, steps, f)
	if err == nil {
		v.Root = root
	}
	return err
}

// below writes to a container only after the edit inside it has succeeded.
func (v *Value) below(x any, steps []step, f edit) (any, error) {
	if len(steps) == 0 {
		switch x.(type) {
		case map[any]any, map[string]any, []any:
			v.Changed() // or the maps in it would be kept for ever
		}
		return f(x)
	}
	next := func(old any) (any, error) { return v.below(old, steps[1:], f) }
	return inside(func(x any) (any, error) {
		switch container := view(x).(type) {
		case nil:
			if _, number := steps[0].integer(); number {
				return nil, steps[0].missing("is neither a list nor a map yet, and has")
			}
			return v.editEntry(map[string]any{}, steps[0], next)
		case map[string]any, map[any]any:
			return v.editEntry(container, steps[0], next)
		case []any:
			return editItem(container, steps[0], next)
		case codec.Array, Struct:
			return x, editPacked(container, steps[0], next)
		}
		return nil, steps[0].missing("has")
	})(x)
}

func (v *Value) editEntry(m any, s step, f edit) (any, error) {
	number, isNumber := s.integer()
	mixed, _ := m.(map[any]any)
	if byName, ok := m.(map[string]any); ok {
		if _, has := byName[s.name]; has || !isNumber {
			return byName, put(byName, s.name, f)
		}
		mixed = codec.WithAnyKeys(byName)
	}
	key, has := v.key(mixed, s)
	if !has && isNumber {
		key = number
	}
	err := put(mixed, key, f)
	if _, still := mixed[key]; has && !still {
		delete(v.spelledKeys(mixed), codec.SpellKey(key))
	}
	return mixed, err
}

func put[K comparable](m map[K]any, key K, f edit) error {
	x, err := f(m[key])
	if _, gone := x.(removed); gone {
		delete(m, key)
	} else if err == nil {
		m[key] = x
	}
	return err
}

func editItem(list []any, s step, f edit) (any, error) {
	i, err := s.index(len(list) + 1)
	if err != nil {
		_, err = s.index(len(list))
		return nil, err
	}
	if i == len(list) {
		list = append(list, nil)
	}
	x, err := f(list[i])
	if _, gone := x.(removed); gone {
		return slices.Delete(list, i, i+1), nil
	} else if err == nil {
		list[i] = x
	}
	return list, err
}

func editPacked(container any, s step, f edit) error {
	part, err := packedChild(container, s)
	if err != nil {
		return err
	}
	old := part.load()
	x, err := f(old)
	if err != nil {
		return err
	}
	was, isArray := old.(codec.Array)
	switch x := view(x).(type) {
	case Struct: // changed in place
		return nil
	case codec.Array:
		if isArray && x.Layout.Equal(was.Layout) && x.Len() == was.Len() {
			copy(was.Data, x.Data)
			return nil
		}
	case bool, int64, uint64, float32, float64:
		if part.Layout.Store(part.Data, x) == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %.200q in %s is packed, and takes only what fits %.200v", codec.ErrType, s.name, describe(s.above), part.Layout)
}
