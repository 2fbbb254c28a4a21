package codec

import (
	"reflect"
	"strconv"
	"unsafe"
)

// A shadow keeps a value much as Go does, so that comparing is mostly comparing memory. It leaves
// out what is not sent, and shares strings with the value.
//
//	plain array or slice   its bytes on the wire
//	map, group             a *table
//	interface              a box
//	type with a marshaler  its encoding, as an Opaque
//	reference              the same pointer as the value has

// addShadows completes plans that have been compiled together.
func addShadows(made map[reflect.Type]*Plan) {
	for _, p := range made {
		p.layOutShadow()
	}
	for _, p := range made {
		s := p.shadow
		if s.key = p.key; s.kind == kindReference {
			s.elem = p.elem
		} else if p.elem != nil && s.kind != kindPacked {
			s.elem, s.sliceType = p.elem.shadow, reflect.SliceOf(p.elem.shadow.typ)
		}
		p.segments = p.appendSegments(nil, 0, 0)
		p.flat = len(p.segments) == 1 && p.segments[0].size == p.size && s.size == p.size && p.size > 0
		if p.graph && p.kind == kindStruct && p.watcher == nil {
			p.findLeaves(p, nil, 0, 0)
		}
		if p.typ.Kind() == reflect.Array && p.raw != nil && p.raw.dense && !p.raw.bools && 0 < p.size && p.size <= smallRaw {
			p.head = string(appendRawHead([]byte(replacePrefix), p.raw.desc, p.size))
			p.rangeHead = string(appendUint(append(append(appendHead(nil, wireArray, 5), opRanges), p.raw.desc...), uint64(p.size)))
		}
		p.refers = p.graph && p.contains(map[*Plan]bool{}, func(p *Plan) bool { return p.kind == kindReference || p.kind == kindInterface })
	}
}

// layOutShadow follows only what lies in place, so it ends for recursive types too.
func (p *Plan) layOutShadow() *Plan {
	if p.shadow != nil {
		return p.shadow
	}
	s := &Plan{kind: p.kind, typ: p.typ, graph: p.graph, length: p.length, omitEmpty: p.omitEmpty, live: p}
	switch {
	case p.raw != nil && p.kind == kindArray:
		s.kind, s.typ = kindPacked, reflect.ArrayOf(p.length*p.raw.size, reflect.TypeFor[byte]())
	case p.raw != nil:
		s.kind, s.typ = kindPacked, reflect.TypeFor[[]byte]()
	case p.kind == kindArray:
		s.typ = reflect.ArrayOf(p.length, p.elem.layOutShadow().typ)
	case p.kind == kindSlice:
		s.typ = reflect.TypeFor[slice]()
	case p.kind == kindMap, p.kind == kindGroup:
		s.kind, s.typ = kindTable, reflect.TypeFor[*table]()
	case p.kind == kindPointer, p.kind == kindReference:
		s.typ = reflect.TypeFor[unsafe.Pointer]()
	case p.kind == kindInterface:
		s.kind, s.typ = kindBox, reflect.TypeFor[box]()
	case p.kind == kindCoder:
		s.kind, s.typ = kindOpaque, reflect.TypeFor[Opaque]()
	case p.kind == kindStruct:
		s.layOutFields(p.fields)
	}
	s.size, p.shadow = int(s.typ.Size()), s
	return s
}

func (p *Plan) layOutFields(live []field) {
	types := make([]reflect.StructField, 0, len(live)+1)
	for i, f := range live {
		f.plan = f.plan.layOutShadow()
		types = append(types, reflect.StructField{Name: "F" + strconv.Itoa(i), Type: f.plan.typ})
		p.fields = append(p.fields, f)
	}
	if p.omitEmpty {
		types = append(types, reflect.StructField{Name: "Sent", Type: reflect.ArrayOf(len(live), reflect.TypeFor[bool]())})
	}
	p.typ = reflect.StructOf(types)
	for i := range p.fields {
		if p.fields[i].offset = int(p.typ.Field(i).Offset); p.omitEmpty {
			p.fields[i].sentAt = int(p.typ.Field(len(live)).Offset) + i
		}
	}
}

// contains reports whether p, or a plan that it leads to and that has not been seen, is wanted.
func (p *Plan) contains(seen map[*Plan]bool, wanted func(*Plan) bool) bool {
	if seen[p] {
		return false
	}
	seen[p] = true
	for i := range p.fields {
		if p.fields[i].plan.contains(seen, wanted) {
			return true
		}
	}
	return wanted(p) || p.elem != nil && p.elem.contains(seen, wanted)
}

// packed returns the bytes that a shadow, which is at old, has for a plain array or slice, or for Records.
func (p *Plan) packed(old unsafe.Pointer) []byte {
	if p.kind == kindArray {
		return bytesAt(old, p.shadow.size)
	}
	return *p.packedSlice(old)
}

func (p *Plan) packedSlice(old unsafe.Pointer) *[]byte {
	if p.kind == kindRecords {
		return &(*Records)(old).data
	}
	return (*[]byte)(old)
}

// encodedSize is about that of the encoding of the shadow at v, and no less. A reference counts as the longest.
func (p *Plan) encodedSize(v unsafe.Pointer) int {
	size := 2 * maxHead
	switch {
	case p.kind.scalar():
		return p.size + 1
	case p.kind == kindString, p.kind == kindOpaque:
		return len(*(*string)(v)) + 5
	case p.isNil(v):
		return 1
	case p.kind == kindPacked:
		return maxHead + len(p.live.raw.desc) + len(p.live.packed(v))
	case p.kind == kindRecords:
		size += len((*Records)(v).desc) + len((*Records)(v).data)
	case p.kind == kindPointer:
		return p.elem.encodedSize(pointerAt(v))
	case p.kind == kindBox:
		if b := (*box)(v); b.of != nil {
			return 1 + len(b.of.tag) + b.of.plan.shadow.encodedSize(b.value())
		}
	case p.kind == kindStruct:
		size = 3
		for i := range p.fields {
			size += len(p.fields[i].key) + p.fields[i].plan.encodedSize(p.fields[i].in(v))
		}
	case p.kind == kindTable:
		t := *(**table)(v)
		for i := range t.entries {
			size += 5 + len(t.entries[i].key) + p.elem.encodedSize(p.index(t.items.data, i))
		}
	case p.isList():
		items := p.items(v)
		for i := range items.len {
			size += p.elem.encodedSize(p.index(items.data, i))
		}
	}
	return size
}
