package codec

import (
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// What a message may make a node allocate. A Go value can be far larger than its encoding,
// where fields are left out.
const (
	baseBudget    = 64 << 20
	budgetPerByte = 256
)

// A decoder reads a value or difference once, checking it and noting the writes it calls for.
// They can't fail, and are made only when all is read: so a failure changes nothing.
type decoder struct {
	reader
	journal []write
	private bool // the destination is new memory, which may be written at once
	inKey   bool // the value has to be usable as a map key
	merging bool // the input is a proposal
	hops    int  // interfaces that a patch has stepped through
	budget  int64
	filled  *[]Range // collects the elements that are written to a Grid
}

type writeOp uint8

const (
	writeBits    writeOp = iota // n bytes of bits
	writeBytes                  // n bytes from src
	writeString                 // n bytes at src
	writeSlice                  // n elements at src, with capacity bits
	writePointer                // src; also a map
	writeTime                   // bits seconds and n nanoseconds
	writeCall
)

type write struct {
	op       writeOp
	dst, src unsafe.Pointer
	bits     uint64
	n        int
	call     func()
}

func (w *write) run() {
	switch w.op {
	case writeBits:
		store(w.dst, w.n, w.bits)
	case writeBytes:
		if dst, src := bytesAt(w.dst, w.n), bytesAt(w.src, w.n); w.n <= buffer.Piece {
			copy(dst, src) // spares a short one the call
		} else {
			buffer.Move(dst, src)
		}
	case writeString:
		*(*string)(w.dst) = unsafe.String((*byte)(w.src), w.n)
	case writeSlice:
		*(*slice)(w.dst) = slice{w.src, w.n, int(w.bits)}
	case writePointer:
		*(*unsafe.Pointer)(w.dst) = w.src
	case writeTime:
		*(*time.Time)(w.dst) = time.Unix(int64(w.bits), int64(w.n)).UTC()
	case writeCall:
		w.call()
	}
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.b, d.budget = data, baseBudget+budgetPerByte*int64(len(data))
	return d
}

// finish makes the writes unless there was an error, and releases d.
func (d *decoder) finish(err error) error {
	if err == nil {
		for i := range d.journal {
			d.journal[i].run()
		}
	}
	buffer.Clear(d.journal)
	if d.journal = d.journal[:0]; cap(d.journal) > 1<<14 {
		d.journal = nil
	}
	d.b, d.merging = nil, false
	decoders.Put(d)
	return err
}

func (d *decoder) do(w write) {
	if d.private || len(d.journal) == cap(d.journal) {
		d.runOrGrow(w)
		return
	}
	d.journal = append(d.journal, w)
}

// runOrGrow is apart so that do is inlined.
func (d *decoder) runOrGrow(w write) {
	if d.private {
		w.run()
		return
	}
	d.journal = append(buffer.Reserve(d.journal, 1), w)
}

func (d *decoder) later(f func()) { d.do(write{op: writeCall, call: f}) }

func (d *decoder) setSlice(v unsafe.Pointer, s slice) {
	d.do(write{op: writeSlice, dst: v, src: s.data, n: s.len, bits: uint64(s.cap)})
}

// spend accounts for n values of the given size, before they are allocated.
func (d *decoder) spend(n, size int) error {
	if int64(n)*int64(size) > math.MaxInt/2 {
		return misfit("%d values of %d bytes each are too much for this machine", n, size)
	}
	return d.charge(n, int64(size))
}

// charge takes n times size bytes of memory or work from the budget.
func (d *decoder) charge(n int, size int64) error {
	if n > 0 && size > d.budget/int64(n) {
		return misfit("%d values of %d bytes each are out of all proportion to the message", n, size)
	}
	d.budget -= int64(n) * size
	return nil
}

// fresh decodes into zeroed memory that nobody else can see yet.
func (d *decoder) fresh(p *Plan, v unsafe.Pointer) error {
	was := d.private
	d.private = true
	err := d.value(p, v)
	d.private = was
	return err
}

// valueFrom decodes other bytes than the input into v, which may be fresh.
func (d *decoder) valueFrom(data []byte, p *Plan, v unsafe.Pointer, fresh bool) error {
	rest, was := d.b, d.private
	d.b, d.private = data, was || fresh
	err := d.value(p, v)
	d.b, d.private = rest, was
	return err
}

// makeItems allocates elements for an array or slice.
func (p *Plan) makeItems(n, capacity int) slice {
	if p.elem.plain && p.elem.size == 1 { // spares reflection's second allocation
		return slice{unsafe.Pointer(unsafe.SliceData(make([]byte, capacity))), n, capacity}
	}
	t := p.typ
	if p.kind != kindSlice {
		t = reflect.SliceOf(p.elem.typ)
	}
	return slice{reflect.MakeSlice(t, n, capacity).UnsafePointer(), n, capacity}
}

// resize gives the array or slice at v n elements, of which the first keep stay as they are,
// and returns where they will be. The caller fills the others.
func (d *decoder) resize(p *Plan, v unsafe.Pointer, n, keep int) (unsafe.Pointer, error) {
	old := p.items(v)
	if n == old.len && old.data != nil {
		return old.data, nil
	}
	if p.kind == kindArray {
		return nil, misfit("got %d elements, want %v", n, p.typ)
	}
	if err := d.spend(max(n-old.len, 0), p.elem.size); err != nil {
		return nil, err
	}
	wasteful := n < old.cap/4 && old.cap*p.elem.size > 1<<20
	if old.data != nil && n <= old.cap && !wasteful {
		if p.raw == nil || !p.raw.dense { // neither show stale fields, nor keep garbage alive
			d.later(func() { p.clearItems(p.index(old.data, min(n, old.len)), max(n-old.len, old.len-n)) })
		}
		d.setSlice(v, slice{old.data, n, old.cap})
		return old.data, nil
	}
	capacity := n
	if keep > 0 && n > old.cap { // a slice that grows tends to go on
		capacity = max(n, old.cap+old.cap/4)
	}
	s := p.makeItems(n, capacity)
	if keep > 0 {
		p.copyItems(s.data, old.data, keep)
	}
	d.setSlice(v, s)
	return s.data, nil
}
