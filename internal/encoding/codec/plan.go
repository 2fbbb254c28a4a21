package codec

import (
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/google/uuid"
)

type kind uint8

const (
	kindBool kind = iota
	kindInt
	kindUint
	kindFloat
	kindString
	kindTime
	kindCoder
	kindStruct
	kindArray // also a complex number, as two floats
	kindSlice
	kindMap
	kindTable     // a shadow's map or group
	kindReference // a pointer in a graph
	kindPointer
	kindInterface
	kindRecords
	kindOpaque
	kindGroup
	kindPacked // a shadow's plain array or slice
	kindBox    // a shadow's interface
)

func (k kind) scalar() bool { return k <= kindFloat }

// inPlace reports a composite value that is not reached through a reference of its own.
func (k kind) inPlace() bool { return k == kindStruct || k == kindArray || k == kindGroup }

// A Plan encodes, decodes and patches the values of one Go type. It is safe for concurrent use.
type Plan struct {
	kind  kind
	plain bool // made of numbers and bools only, so that slices of it travel raw
	text  bool // also decodes from a string, by UnmarshalText
	flat  bool // its shadow is a copy of its memory
	graph bool // its pointers are references
	size  int
	typ   reflect.Type

	shadow    *Plan     // of the form that a Shadow keeps these values in
	live      *Plan     // the inverse
	segments  []segment // what unchanged compares
	leaves    []leaf    // of a struct in a graph
	rest      []segment // all but those
	head      string    // starts the replacement of a small array whose memory is its raw form
	rangeHead string    // starts a difference of one range for it
	refers    bool      // a value may hold references

	elem   *Plan   // of an array, slice, map, group or pointer
	length int     // of an array
	raw    *layout // of an array or slice with plain elements
	key    *Plan   // of a map
	coder  *coder

	sliceType reflect.Type // of the elements of an array or slice
	cursors   sync.Pool    // of a map or group

	fields    []field
	byName    map[string]int
	omitEmpty bool // some field has the option

	watcher       reflect.Type // of a struct that is encoded as its Watcher's Grid
	roleOffset    int          // of that Watcher, or of a group's Members
	factoryOffset int          // of a group
}

var (
	plans, graphPlans sync.Map // reflect.Type → *Plan
	compiling         sync.Mutex

	timeType = reflect.TypeFor[time.Time]()
	uuidType = reflect.TypeFor[uuid.UUID]()
)

// For returns the plan for values of type t, or an error naming the field that can't be encoded.
func For(t reflect.Type) (*Plan, error) { return planFor(t, false) }

func planFor(t reflect.Type, graph bool) (*Plan, error) {
	c := compiler{graph: graph}
	if p, ok := c.known().Load(t); ok {
		return p.(*Plan), nil
	}
	if t == nil {
		return nil, refuse("no type")
	}
	compiling.Lock() // so that a type has one plan, and plans can be compared
	defer compiling.Unlock()
	c.made = map[reflect.Type]*Plan{}
	p, err := c.compile(t)
	if err != nil {
		return nil, at(err, rootName(t))
	}
	// Plans of recursive types point to each other, so none is shared until all are complete.
	addShadows(c.made)
	for t, p := range c.made {
		c.known().Store(t, p)
	}
	return p, nil
}

func rootName(t reflect.Type) string {
	if t.Name() == "" {
		return "value"
	}
	return t.String()
}

type compiler struct {
	graph bool
	made  map[reflect.Type]*Plan
}

func (c compiler) known() *sync.Map {
	if c.graph {
		return &graphPlans
	}
	return &plans
}

func (c compiler) compile(t reflect.Type) (*Plan, error) {
	if p, ok := c.known().Load(t); ok {
		return p.(*Plan), nil
	}
	if p := c.made[t]; p != nil {
		return p, nil
	}
	p := &Plan{typ: t, size: int(t.Size()), graph: c.graph}
	c.made[t] = p
	p.text = reflect.PointerTo(t).Implements(textCoder.decodes)
	switch t {
	case timeType:
		p.kind = kindTime
	case reflect.TypeFor[Records]():
		p.kind = kindRecords
	case reflect.TypeFor[Opaque]():
		p.kind = kindOpaque
	case uuidType: // the same bytes as its marshaler gives, without allocating
		err := c.byKind(p)
		p.plain = false
		return p, err
	default:
		if p.coder = coderOf(t); p.coder == nil {
			return p, c.byKind(p)
		}
		p.kind = kindCoder
	}
	return p, nil
}

func (c compiler) byKind(p *Plan) (err error) {
	switch t := p.typ; t.Kind() {
	case reflect.Bool:
		p.kind, p.plain = kindBool, true
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		p.kind, p.plain = kindInt, true
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		p.kind, p.plain = kindUint, true
	case reflect.Float32, reflect.Float64:
		p.kind, p.plain = kindFloat, true
	case reflect.Complex64:
		return c.array(p, reflect.TypeFor[float32](), 2)
	case reflect.Complex128:
		return c.array(p, reflect.TypeFor[float64](), 2)
	case reflect.String:
		p.kind = kindString
	case reflect.Array:
		return c.array(p, t.Elem(), t.Len())
	case reflect.Slice:
		p.kind = kindSlice
		return c.elements(p, t.Elem())
	case reflect.Map:
		return c.mapping(p)
	case reflect.Pointer:
		// Values of no size share one address, which says nothing about them.
		if p.kind = kindPointer; c.graph && t.Elem().Size() > 0 {
			p.kind = kindReference
		}
		if pointsToItself(t) {
			return refuse("%v points to nothing but pointers", t)
		}
		p.elem, err = c.compile(t.Elem())
	case reflect.Struct:
		if t.ConvertibleTo(timeType) {
			p.kind = kindTime
			return nil
		}
		if hasRole(t) {
			return c.byRole(p)
		}
		return c.structure(p)
	case reflect.Interface:
		p.kind = kindInterface
	default:
		return refuse("%v is not data; "+skipHint, t)
	}
	return err
}

const skipHint = "leave it out with the tag `msgpack:\"-\"`"

func pointsToItself(t reflect.Type) bool {
	for seen := map[reflect.Type]bool{}; t.Kind() == reflect.Pointer; t = t.Elem() {
		if seen[t] {
			return true
		}
		seen[t] = true
	}
	return false
}

func (c compiler) array(p *Plan, elem reflect.Type, length int) error {
	p.kind, p.length = kindArray, length
	err := c.elements(p, elem)
	p.plain = p.raw != nil && length > 0
	return err
}

func (c compiler) elements(p *Plan, elem reflect.Type) (err error) {
	if p.elem, err = c.compile(elem); err != nil {
		return at(err, "[]")
	}
	if p.sliceType = reflect.SliceOf(elem); p.elem.plain {
		p.raw = layoutOf(p.elem)
	}
	return nil
}

func (c compiler) mapping(p *Plan) (err error) {
	p.kind = kindMap
	if holdsPointer(p.typ.Key()) {
		return refuse("the keys of %v hold pointers, which mean nothing on another node", p.typ)
	}
	if p.key, err = c.compile(p.typ.Key()); err != nil {
		return at(err, "[key]")
	}
	if p.elem, err = c.compile(p.typ.Elem()); err != nil {
		return at(err, "[]")
	}
	return nil
}

// holdsPointer reports whether the encoded part of a key type compares by address.
func holdsPointer(t reflect.Type) bool {
	if coderOf(t) != nil {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer:
		return true
	case reflect.Array:
		return holdsPointer(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if isSent(f) && holdsPointer(f.Type) {
				return true
			}
		}
	default:
	}
	return false
}

// isAny reports an interface without methods.
func (p *Plan) isAny() bool { return p.kind == kindInterface && p.typ.NumMethod() == 0 }

func (p *Plan) isList() bool { return p.kind == kindArray || p.kind == kindSlice }

// simpleKey reports whether keys are equal exactly if their encodings are.
func (p *Plan) simpleKey() bool { return p.kind <= kindUint || p.kind == kindString }

// at is the value of the plan's type at v.
func (p *Plan) at(v unsafe.Pointer) reflect.Value { return reflect.NewAt(p.typ, v).Elem() }

// alloc makes a zero value of the plan's type.
func (p *Plan) alloc() (reflect.Value, unsafe.Pointer) {
	v := reflect.New(p.typ)
	return v.Elem(), v.UnsafePointer()
}

// new is alloc for the address alone.
func (p *Plan) new() unsafe.Pointer { return reflect.New(p.typ).UnsafePointer() }

// pointerAt is the pointer that v points to.
func pointerAt(v unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(v) }

// A slice has the memory layout of any Go slice.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

// items returns the elements of the array or slice at v.
func (p *Plan) items(v unsafe.Pointer) slice {
	if p.kind == kindArray {
		return slice{v, p.length, p.length}
	}
	return *(*slice)(v)
}

// index is the address of element i of an array or slice that starts at data.
func (p *Plan) index(data unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(data, i*p.elem.size)
}

func bytesAt(v unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(v), n) }

// view is b as a string, for use while b does not change.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf is s as bytes, which must not be written.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func load(v unsafe.Pointer, size int) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(v))
	case 2:
		return uint64(*(*uint16)(v))
	case 4:
		return uint64(*(*uint32)(v))
	default:
		return *(*uint64)(v)
	}
}

func store(v unsafe.Pointer, size int, bits uint64) {
	switch size {
	case 1:
		*(*uint8)(v) = uint8(bits)
	case 2:
		*(*uint16)(v) = uint16(bits)
	case 4:
		*(*uint32)(v) = uint32(bits)
	default:
		*(*uint64)(v) = bits
	}
}
