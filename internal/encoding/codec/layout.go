package codec

import (
	"encoding/binary"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// A layout maps a plain Go type to its raw form: fields in order, little-endian, no padding.
type layout struct {
	desc   string // the element type, encoded
	size   int    // on the wire
	stride int    // in memory
	runs   []run

	dense    bool // memory holds exactly the wire's bytes
	bools    bool // a peer's bytes can't be copied in as they are
	converts bool // some number has another size or byte order in memory
}

// A run is a stretch of an element that is contiguous both in memory and on the wire.
type run struct {
	mem, wire, size int
	bools           bool
	number          *Plan // set if the run is one number that has to be converted
}

// layoutOf returns nil for a type that is too involved for a peer to accept its description.
func layoutOf(p *Plan) *layout {
	desc := describe(nil, p)
	if _, err := parseShape(desc); err != nil {
		return nil
	}
	l := &layout{desc: string(desc), stride: p.size}
	l.add(p, 0, 1)
	l.dense = !l.converts && l.size == l.stride
	return l
}

// wireSize is 8 for int and uint everywhere, so that 32-bit and 64-bit nodes agree.
func wireSize(p *Plan) int {
	if k := p.typ.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		return 8
	}
	return p.size
}

func describe(b []byte, p *Plan) []byte {
	switch p.kind {
	case kindStruct:
		b = appendHead(b, wireMap, len(p.fields))
		for _, f := range p.fields {
			b = describe(append(b, f.key...), f.plan)
		}
		return b
	case kindArray:
		return describe(appendUint(appendHead(b, wireArray, 2), uint64(p.length)), p.elem)
	case kindBool:
		return appendString(b, "bool")
	default:
		letter := [...]string{kindInt: "i", kindUint: "u", kindFloat: "f"}[p.kind]
		return appendString(b, letter+strconv.Itoa(8*wireSize(p)))
	}
}

// add appends count values of p's type, the first of which is at mem.
func (l *layout) add(p *Plan, mem, count int) {
	if p.kind.scalar() && wireSize(p) == p.size && (littleEndian || p.size == 1) {
		l.addRun(run{mem: mem, size: count * p.size, bools: p.kind == kindBool})
		return
	}
	for i := range count {
		switch mem := mem + i*p.size; p.kind {
		case kindStruct:
			for _, f := range p.fields {
				l.add(f.plan, mem+f.offset, 1)
			}
		case kindArray:
			l.add(p.elem, mem, p.length)
		default:
			l.addRun(run{mem: mem, size: wireSize(p), number: p})
		}
	}
}

func (l *layout) addRun(r run) {
	r.wire = l.size
	l.size += r.size
	l.bools = l.bools || r.bools
	l.converts = l.converts || r.number != nil
	if n := len(l.runs); n > 0 && r.number == nil {
		if last := &l.runs[n-1]; last.number == nil && last.bools == r.bools && last.mem+last.size == r.mem {
			last.size += r.size
			return
		}
	}
	l.runs = append(l.runs, r)
}

// pack appends n elements to b, which has room for them.
func (l *layout) pack(b []byte, data unsafe.Pointer, n int) []byte {
	mem := bytesAt(data, n*l.stride)
	if l.dense {
		return buffer.Append(b, mem)
	}
	for ; len(mem) > 0; mem = mem[l.stride:] {
		for i := range l.runs {
			r := &l.runs[i]
			if r.size > buffer.Piece {
				b = buffer.Append(b, mem[r.mem:r.mem+r.size])
				continue
			}
			if r.number == nil {
				b = append(b, mem[r.mem:r.mem+r.size]...)
				continue
			}
			bits := load(unsafe.Pointer(&mem[r.mem]), r.number.size)
			if r.number.kind == kindInt {
				bits = signExtend(bits, r.number.size)
			}
			for shift := range r.size {
				b = append(b, byte(bits>>(8*shift)))
			}
		}
	}
	return b
}

// unpack is the inverse of pack, for a layout that converts nothing.
func (l *layout) unpack(data unsafe.Pointer, wire []byte) {
	mem := bytesAt(data, len(wire)/l.size*l.stride)
	for ; len(wire) > 0; wire, mem = wire[l.size:], mem[l.stride:] {
		for i := range l.runs {
			r := &l.runs[i]
			dst, src := mem[r.mem:r.mem+r.size], wire[r.wire:r.wire+r.size]
			switch {
			case r.bools:
				for j, c := range src {
					dst[j] = min(c, 1)
				}
			case r.size > buffer.Piece:
				buffer.Move(dst, src)
			default: // spares each short run a call
				copy(dst, src)
			}
		}
	}
}
