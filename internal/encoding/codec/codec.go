// Package codec turns Go values into MessagePack and back, and finds and applies the
// differences between two states of a value. doc/internals/encoding.md describes the formats.
//
// A Plan walks the values of one Go type. A Shadow is a master's copy of what it has sent, which the
// next state is compared with. A Replica applies snapshots and differences to a value, and a Document
// applies them without a Go type.
package codec

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Of returns the plan for what ptr points to, and the pointer.
func Of(ptr any) (*Plan, unsafe.Pointer, error) {
	v := reflect.ValueOf(ptr)
	if v.Kind() != reflect.Pointer {
		return nil, nil, fmt.Errorf("need a pointer to the value, got %T", ptr)
	}
	if v.IsNil() {
		return nil, nil, fmt.Errorf("need a pointer to the value, got a nil %T", ptr)
	}
	p, err := For(v.Type().Elem())
	if err != nil {
		return nil, nil, err
	}
	return p, v.UnsafePointer(), nil
}

// Encode appends *v as MessagePack. On an error it appends nothing.
func (p *Plan) Encode(out *buffer.Buffer, v unsafe.Pointer) error {
	_, err := p.encodeAfter("", out, v)
	return err
}

// EncodeReplace appends a difference that replaces the whole value with *v.
func (p *Plan) EncodeReplace(out *buffer.Buffer, v unsafe.Pointer) (Repeat, error) {
	return p.encodeAfter(replacePrefix, out, v)
}

func (p *Plan) encodeAfter(prefix string, out *buffer.Buffer, v unsafe.Pointer) (Repeat, error) {
	start := len(out.B)
	e := newEncoder(out)
	defer e.release()
	e.verbatim(prefix)
	err := e.value(p, v)
	if err != nil {
		out.B = out.B[:start]
	}
	return e.repeats.worst, p.blame(err)
}

// Decode makes *v equal to the encoded value, or leaves it as it is. It keeps no part of data,
// and writes to no slice that *v held.
func (p *Plan) Decode(data []byte, v unsafe.Pointer) error {
	r := Replica{plan: p, value: v}
	return r.Snapshot(data)
}

// Transcode gives *to what a replica of *from would hold, or leaves it as it is.
func Transcode(to, from any) error {
	source, v, err := Of(from)
	if err != nil {
		return err
	}
	out := buffer.Get(0)
	defer out.Release()
	if err := source.Encode(out, v); err != nil {
		return err
	}
	target, v, err := Of(to)
	if err != nil {
		return err
	}
	return target.Decode(out.B, v)
}

// Patch applies one difference to *v, or leaves it as it is. It keeps no part of delta.
func (p *Plan) Patch(delta []byte, v unsafe.Pointer) error {
	r := Replica{plan: p, value: v, filled: true}
	return r.Patch(delta)
}

// checkRelated catches a struct of the wrong type, which would else decode to all zeros.
func (p *Plan) checkRelated(data []byte) error {
	for p.kind == kindPointer {
		p = p.elem
	}
	if p.kind != kindStruct {
		return nil
	}
	r := reader{data}
	t := r.next()
	if t.kind != wireMap || t.n == 0 {
		return nil
	}
	first := r
	for range t.n {
		if name, ok := r.str(); ok && p.lookup(name, 0) >= 0 {
			return nil
		}
		r.skip()
	}
	return misfit("no field in common with the encoded value, whose first is %s", describeKey(first.skip()))
}

// Replace returns the difference that replaces a whole value with a snapshot.
func Replace(snapshot []byte) []byte { return buffer.Append([]byte(replacePrefix), snapshot) }

// Replacement returns the snapshot inside a difference that replaces the whole value.
func Replacement(delta []byte) (snapshot []byte, ok bool) {
	const n = len(replacePrefix)
	if len(delta) <= n || string(delta[:n]) != replacePrefix {
		return nil, false
	}
	return delta[n:], true
}
