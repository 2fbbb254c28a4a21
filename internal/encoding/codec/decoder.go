package codec

import (
	"math"
	"sync"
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
	journal
	decoderState
	recorder
	addresses []unsafe.Pointer // of the pointees in batches
}

// decoderState is what each use starts afresh.
type decoderState struct {
	Options
	budget int64
	graph  *pointees // of the replica, if its master is a graph
	spares *Spares   // for large slices, or nil
	hops   int       // interfaces that a patch has stepped through

	reuse        bool // the value's slices are the replica's own, and may be written in place
	inKey        bool // the value has to be usable as a map key
	merging      bool // the input is a proposal
	derived      bool // the input is the difference from the value to a snapshot
	untypedGraph bool // the input is a graph for an `any`, in which references stay as they are

	skippedMember bool // of a group

	watched    map[unsafe.Pointer]bool // that pointers have led to, while not reuse
	mismatches []Mismatch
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
		d.runFrom(0)
	}
	d.discard()
	d.reset()
	clear(d.addresses)
	d.addresses = d.addresses[:0]
	d.b, d.decoderState = nil, decoderState{}
	decoders.Put(d)
	return err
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

// resize gives the array or slice at v n elements, of which the first keep stay as they are,
// and returns where they will be. The caller fills the others.
func (d *decoder) resize(p *Plan, v unsafe.Pointer, n, keep int) (unsafe.Pointer, error) {
	old := p.items(v)
	if p.kind == kindSlice && !d.reuse && keep == 0 {
		old = slice{} // it may share its memory with anything
	}
	if n == old.len && old.data != nil {
		return old.data, nil
	}
	if p.kind == kindArray {
		return nil, misfit("got %d elements, want %v", n, p.typ)
	}
	if err := d.spend(max(n-old.len, 0), p.elem.size); err != nil {
		return nil, err
	}
	if old.data != nil && n <= old.cap && !wasteful(n, old.cap, p.elem.size) {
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
	buffer.Fresh(bytesAt(s.data, n*p.elem.size))
	if keep > 0 {
		p.copyItems(s.data, old.data, keep)
	}
	d.setSlice(v, s)
	return s.data, nil
}
