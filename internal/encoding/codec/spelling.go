package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"unsafe"
)

// appendName adds a key or member to a path, in quotes if it could be taken for anything else.
func appendName(path []byte, name string) []byte {
	if name == "" || name[0] == '"' || strings.Contains(name, ".") {
		return strconv.AppendQuote(path, name)
	}
	return append(path, name...)
}

// names lists the names that a path may start with, and where each ends: one in quotes, then the longest first.
func names(path string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		if name, end, ok := quotedName(path); ok && !yield(name, end) {
			return
		}
		for end := len(path); end >= 0 && yield(path[:end], end); {
			end = strings.LastIndexByte(path[:end], '.')
		}
	}
}

func quotedName(path string) (name string, end int, ok bool) {
	quoted, err := strconv.QuotedPrefix(path)
	if end = len(quoted); err != nil || path[0] != '"' || end < len(path) && path[end] != '.' {
		return "", 0, false
	}
	name, err = strconv.Unquote(quoted)
	return name, end, err == nil
}

func firstName(path string) string {
	if name, _, ok := quotedName(path); ok {
		return name
	}
	name, _, _ := strings.Cut(path, ".")
	return name
}

// SpellKey gives a key that an `any` holds as the path of a change has it, before any quotes.
func SpellKey(key any) string { return spellKey(reflect.ValueOf(&key).Elem()) }

// spellKey gives a string as it is, what MarshalText makes of a type that has it, and all else as JSON.
func spellKey(key reflect.Value) (name string) {
	if key.Kind() == reflect.Interface && !key.IsNil() {
		key = key.Elem()
	}
	x := key.Interface()
	marshaler, hasText := x.(encoding.TextMarshaler)
	if !hasText && key.Kind() == reflect.String {
		return key.String()
	}
	var text []byte
	if guard(func() (err error) {
		if hasText {
			text, err = marshaler.MarshalText()
		} else {
			text, err = json.Marshal(x)
		}
		return err
	}) != nil {
		return fmt.Sprint(x)
	}
	return string(text)
}

// parseKey is the inverse of spellKey, where the type says enough.
func (p *Plan) parseKey(name string) (reflect.Value, bool) {
	key, _ := p.alloc()
	switch p.kind {
	case kindString:
		key.SetString(name)
	case kindInterface:
		return key, false
	default:
		err := guard(func() error {
			if p.text {
				return textCoder.unmarshal(key.Addr().Interface(), []byte(name))
			}
			return json.Unmarshal([]byte(name), key.Addr().Interface())
		})
		return key, err == nil && key.Comparable()
	}
	return key, true
}

// entryNamed finds a map's key or a group's member in the value or the shadow, and returns it as a table has it.
// With signed, the key holds a zero that could have either sign.
func (d *differ) entryNamed(pl place, name string) (key string, entry place, signed, ok bool) {
	p := pl.plan
	c := p.newCursor()
	defer c.close()
	entry.plan = p.elem
	var t *table
	if pl.old != nil {
		t = *(**table)(pl.old)
	}
	try := func(k reflect.Value) bool {
		c.keyValue.Set(k)
		signed = holdsFloatZero(k)
		encoded, err := d.keyAt(c)
		if err != nil {
			return false
		}
		if key, entry.v = p.keepKey(encoded), p.elemAt(pl.v, k); t != nil {
			if i := t.find(key); i >= 0 {
				entry.old = p.shadow.index(t.items.data, i)
			}
		}
		return entry.v != nil || entry.old != nil
	}
	if k, parsed := p.key.parseKey(name); parsed && try(k) {
		return key, entry, signed, true
	}
	if p.key.simpleKey() && !p.key.text {
		return "", entry, false, false
	}
	for k := range p.keys(pl.v, t) { // a key that its spelling does not give back
		if spellKey(k) == name && try(k) {
			return key, entry, signed, true
		}
	}
	return "", entry, false, false
}

func holdsFloatZero(v reflect.Value) (found bool) {
	switch v.Kind() {
	case reflect.Interface:
		return holdsFloatZero(v.Elem())
	case reflect.Struct:
		for _, f := range v.Fields() {
			found = found || holdsFloatZero(f)
		}
	case reflect.Array:
		for i := range v.Len() {
			found = found || holdsFloatZero(v.Index(i))
		}
	default:
		return v.CanFloat() && v.Float() == 0 || v.CanComplex() && (real(v.Complex()) == 0 || imag(v.Complex()) == 0)
	}
	return found
}

// elemAt returns a copy of what the map or group at v, which may be nil, has for a key, or nil.
func (p *Plan) elemAt(v unsafe.Pointer, key reflect.Value) unsafe.Pointer {
	var found reflect.Value
	switch {
	case v == nil:
	case p.kind == kindMap:
		found = p.at(v).MapIndex(key)
	default:
		if m := p.groupAt(v).members.byName[key.String()]; m != nil && m.state != absent {
			found = reflect.ValueOf(m.value)
		}
	}
	if !found.IsValid() {
		return nil
	}
	elem, copied := p.elem.alloc()
	elem.Set(found)
	return copied
}

// keys lists those of the map at v, and then those of its shadow. Either may be nil.
func (p *Plan) keys(v unsafe.Pointer, t *table) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		if v != nil {
			for k := range p.at(v).Seq() {
				if !yield(k) {
					return
				}
			}
		}
		for i := 0; t != nil && p.key.kind != kindString && i < len(t.entries); i++ {
			k, at := p.key.alloc()
			d := newDecoder(bytesOf(t.entries[i].key))
			_, err := d.key(p.key, k, at)
			if d.finish(err) == nil && !yield(k) {
				return
			}
		}
	}
}
