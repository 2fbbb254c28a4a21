package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const maxTypeName = 255

// A registration names a type that interfaces may hold.
type registration struct {
	name string
	typ  reflect.Type
	// standard marks one that nobody has asked for. It does not apply to an `any`, where that type
	// has always travelled without its name.
	standard bool
}

func (r registration) appliesTo(p *Plan) bool { return r.typ != nil && (!r.standard || !p.isAny()) }

// A concrete is one type that an interface type holds.
type concrete struct {
	plan   *Plan
	tag    string         // the encoded name of the type, if that is sent
	word   unsafe.Pointer // the first word of such an interface value
	direct bool           // the second word is the value, and does not point to it
	copied bool           // methods get its address, and may write to memory that Go has made read-only
}

type concreteKey struct {
	holder *Plan
	word   unsafe.Pointer
}

var registry = struct {
	sync.RWMutex
	byName    map[string]registration
	byType    map[reflect.Type]registration
	concretes map[concreteKey]*concrete
}{
	byName: map[string]registration{}, byType: map[reflect.Type]registration{}, concretes: map[concreteKey]*concrete{},
}

// Register lets interfaces hold a t, which travels under name. Doing so twice is harmless.
func Register(name string, t reflect.Type) error {
	switch {
	case !isTypeName(name):
		return fmt.Errorf("a name is 1 to %d bytes of UTF-8", maxTypeName)
	case t.Kind() == reflect.Interface:
		return errors.New("it is an interface; register the types that it holds")
	}
	if _, err := For(t); err != nil {
		return err
	}
	return register(registration{name: name, typ: t})
}

func register(r registration) error {
	registry.Lock()
	defer registry.Unlock()
	if other, taken := registry.byName[r.name]; taken && other.typ != r.typ {
		return fmt.Errorf("%v has that name", other.typ)
	}
	if other, taken := registry.byType[r.typ]; taken && !other.standard && other.name != r.name {
		return fmt.Errorf("it has the name %q", other.name)
	}
	registry.byName[r.name], registry.byType[r.typ] = r, r
	clear(registry.concretes)
	return nil
}

func registeredAs(name []byte) registration {
	registry.RLock()
	defer registry.RUnlock()
	return registry.byName[string(name)]
}

func registrationOf(t reflect.Type) registration {
	registry.RLock()
	defer registry.RUnlock()
	return registry.byType[t]
}

// concreteAt describes what the interface at v holds. It returns nil for a nil one.
func (p *Plan) concreteAt(v unsafe.Pointer) (*concrete, error) {
	key := concreteKey{p, pointerAt(v)}
	if key.word == nil {
		return nil, nil
	}
	registry.RLock()
	c := registry.concretes[key]
	registry.RUnlock()
	if c != nil {
		return c, nil
	}
	registry.Lock() // so that no registration comes in between
	defer registry.Unlock()
	c, err := p.newConcrete(p.at(v).Elem().Type())
	if err == nil {
		c.word, registry.concretes[key] = key.word, c
	}
	return c, err
}

func isTypeName(name string) bool {
	return name != "" && len(name) <= maxTypeName && utf8.ValidString(name)
}

func typeTag(name string) string {
	return string(append([]byte{msgpcode.Ext8, byte(len(name)), extTag}, name...))
}

func (p *Plan) newConcrete(t reflect.Type) (*concrete, error) {
	zero := reflect.Zero(t).Interface()
	c := &concrete{direct: (*[2]unsafe.Pointer)(unsafe.Pointer(&zero))[1] == nil}
	graph := p.graph
	switch r := registry.byType[t]; {
	case p.typ == memberType:
	case r.appliesTo(p):
		c.tag = typeTag(r.name)
	case p.isAny():
		graph = false // a replica could not make its pointees
	default:
		return nil, refuse("this %v holds a %v, which is not registered; call object.RegisterType[%v](name) on every node", p.typ, t, t)
	}
	var err error
	if c.plan, err = planFor(t, graph); err != nil {
		return nil, refuse("holds a %v: %w", t, err)
	}
	c.copied = c.plan.callsMethods()
	return c, nil
}

// callsMethods reports a type that has a marshaler or watcher in place.
func (p *Plan) callsMethods() bool {
	return p.kind == kindCoder || p.watcher != nil || p.kind == kindArray && p.elem.callsMethods() ||
		slices.ContainsFunc(p.fields, func(f field) bool { return f.plan.callsMethods() })
}

// in returns the value that the interface at v holds, which must not be written.
func (c *concrete) in(v unsafe.Pointer) unsafe.Pointer {
	held := unsafe.Add(v, unsafe.Sizeof(v))
	if !c.direct {
		held = pointerAt(held)
	}
	if !c.copied {
		return held
	}
	copied := c.plan.new()
	c.plan.assign(copied, held)
	return copied
}

// A box is the shadow of an interface.
type box struct {
	of   *concrete      // nil if that is nil
	data unsafe.Pointer // the value's shadow if that is one pointer, else its address
}

func (c *concrete) fitsBox() bool {
	return c.plan.shadow.kind >= kindTable && c.plan.shadow.kind <= kindPointer
}

// value is the address of the shadow in b.
func (b *box) value() unsafe.Pointer {
	if b.of.fitsBox() {
		return unsafe.Pointer(&b.data)
	}
	return b.data
}
