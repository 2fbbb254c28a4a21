package codec

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// A field is an encoded field of a struct, or of a struct that is inlined in it.
type field struct {
	name      string
	key       string // name, encoded
	goName    string
	offset    int
	plan      *Plan
	omitEmpty bool
	sentAt    int // in a shadow, the offset of a bool that says whether it was not left out

	typ   reflect.Type
	level int // of inlining
}

func (f *field) in(v unsafe.Pointer) unsafe.Pointer { return unsafe.Add(v, f.offset) }

func (f *field) omitted(v unsafe.Pointer) bool {
	if f.plan.live != nil {
		return f.omitEmpty && !*f.sent(v)
	}
	return f.omitEmpty && f.plan.isZero(f.in(v))
}

func (f *field) sent(shadow unsafe.Pointer) *bool { return (*bool)(unsafe.Add(shadow, f.sentAt)) }

type tag struct {
	name    string
	options []string
}

func (t tag) has(option string) bool { return slices.Contains(t.options, option) }

// tagOf parses a field's tag, and reports whether the field is encoded at all.
func tagOf(f reflect.StructField) (tag, bool) {
	parts := strings.Split(f.Tag.Get("msgpack"), ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	visible := f.IsExported() || f.Anonymous && (t.Kind() == reflect.Struct || coderOf(t) != nil)
	return tag{parts[0], parts[1:]}, visible && parts[0] != "-"
}

func isSent(f reflect.StructField) bool {
	_, sent := tagOf(f)
	return sent
}

// collect lists the fields of t, which lies in the outermost struct as outer describes.
func collect(fields []field, t reflect.Type, outer field) ([]field, error) {
	for sf := range t.Fields() {
		tag, ok := tagOf(sf)
		if sf.Name == "_msgpack" && tag.has("omitempty") {
			outer.omitEmpty = true
		}
		if !ok {
			continue
		}
		f := field{
			name: tag.name, goName: outer.goName + sf.Name, offset: outer.offset + int(sf.Offset),
			omitEmpty: outer.omitEmpty || tag.has("omitempty"), typ: sf.Type, level: outer.level,
		}
		inline := tag.has("inline") || sf.Anonymous && tag.name == "" && !tag.has("noinline")
		if inline && inlinable(sf.Type) {
			f.goName += "."
			f.level++
			var err error
			if fields, err = collect(fields, sf.Type, f); err != nil {
				return nil, err
			}
			continue
		}
		if tag.has("inline") {
			return nil, atField(refuse("only a struct without a marshaler can be inlined, not %v", sf.Type), &f)
		}
		if f.name == "" {
			f.name = sf.Name
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func inlinable(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && coderOf(t) == nil && !t.ConvertibleTo(timeType) && !hasRole(t)
}

// resolveNames gives a name to the outermost field that claims it, as Go does.
// The fields that it hides go by their paths, so that none is lost.
func resolveNames(fields []field) {
	claims := slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		for j, other := range claims {
			if j != i && f.level > 0 && other.name == claims[i].name && other.level <= f.level {
				f.name = f.goName
			}
		}
	}
}

func (c compiler) structure(p *Plan) error {
	p.kind = kindStruct
	fields, err := collect(nil, p.typ, field{})
	if err != nil {
		return err
	}
	if len(fields) == 0 && hidesData(p.typ) {
		return refuse("%v has no exported field, so nothing of it would be sent; export some, or "+skipHint, p.typ)
	}
	resolveNames(fields)
	p.byName = make(map[string]int, len(fields))
	plain := len(fields) > 0
	for i := range fields {
		f := &fields[i]
		if j, taken := p.byName[f.name]; taken {
			return atField(refuse("field %s has the name %q too", fields[j].goName, f.name), f)
		}
		p.byName[f.name] = i
		f.key = string(appendString(nil, f.name))
		if f.plan, err = c.compile(f.typ); err != nil {
			return atField(err, f)
		}
		plain = plain && f.plan.plain
		p.omitEmpty = p.omitEmpty || f.omitEmpty
	}
	p.fields, p.plain = fields, plain
	return nil
}

// hidesData reports whether a struct has unexported fields other than locks and those that a tag leaves out.
func hidesData(t reflect.Type) bool {
	if t.PkgPath() == "sync" {
		return false
	}
	for f := range t.Fields() {
		tag, _ := tagOf(f)
		if f.Name != "_" && tag.name != "-" && f.Type.Size() > 0 && (f.Type.Kind() != reflect.Struct || hidesData(f.Type)) {
			return true
		}
	}
	return false
}

// lookup finds a field, or returns -1. Fields mostly come in order, so it looks from next on first.
func (p *Plan) lookup(name []byte, next int) int {
	for i := next; i < min(next+4, len(p.fields)); i++ {
		if p.fields[i].name == string(name) {
			return i
		}
	}
	if i, ok := p.byName[string(name)]; ok {
		return i
	}
	return -1
}

// isZero reports whether leaving *v out loses nothing. An empty slice and -0.0 are not zero.
func (p *Plan) isZero(v unsafe.Pointer) bool {
	switch {
	case p.kind.scalar():
		return load(v, p.size) == 0
	case p.kind == kindString:
		return *(*string)(v) == ""
	case p.kind == kindTime:
		return (*time.Time)(v).IsZero()
	case p.kind == kindStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.plan.isZero(f.in(v)) {
				return false
			}
		}
		return true
	case p.kind == kindArray && p.raw != nil && p.raw.dense:
		return !slices.ContainsFunc(bytesAt(v, p.size), func(b byte) bool { return b != 0 })
	case p.kind == kindArray:
		for i := range p.length {
			if !p.elem.isZero(p.index(v, i)) {
				return false
			}
		}
		return true
	default:
		return p.at(v).IsZero()
	}
}

// A fieldSet records the fields that an encoded struct has named.
type fieldSet struct {
	low  uint64
	high []bool
}

func (s *fieldSet) has(i int) bool {
	if i < 64 {
		return s.low&(1<<i) != 0
	}
	return i-64 < len(s.high) && s.high[i-64]
}

func (s *fieldSet) add(i int) {
	if i < 64 {
		s.low |= 1 << i
		return
	}
	s.high = append(s.high, make([]bool, max(i-63-len(s.high), 0))...)
	s.high[i-64] = true
}
