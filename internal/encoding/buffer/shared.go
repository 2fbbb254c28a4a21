package buffer

import (
	"sync/atomic"
	"unsafe"
)

const (
	// Headroom comes before the bytes of a shared file, for a borrower to put its own fields there.
	Headroom = 64 << 10
	// maxFiles bounds the descriptors that shared regions take. More regions are private.
	maxFiles = 128
)

var borrowers, files atomic.Int32

// AddBorrowers counts the links that can be lent memory. Without one, no region is shared, as private pages are faster.
func AddBorrowers(n int) { borrowers.Add(int32(n)) }

// Outgoing returns an empty buffer for a message that will be sent. If it grows large, it may be in a File.
func Outgoing() *Buffer {
	b := Get(0)
	b.outgoing = true
	return b
}

// A File is shared memory that holds a buffer.
type File struct {
	Descriptor int
	ID         uint64 // unique in this process
	Offset     int    // of the bytes that were asked about
}

// File returns where s is, if that is in shared memory. It holds while s does.
func (s Slice) File() (File, bool) {
	if s.Buf == nil || s.Buf.region == nil || s.Buf.region.file == nil || len(s.Data) == 0 {
		return File{}, false
	}
	r := s.Buf.region
	offset := uintptr(unsafe.Pointer(&s.Data[0])) - uintptr(unsafe.Pointer(&r.mem[0]))
	return File{r.file.descriptor, r.file.id, Headroom + int(offset)}, offset < uintptr(len(r.mem))
}

// Abandon is Release for a slice that another process may still read. Its memory is never used again.
func (s Slice) Abandon() {
	s.Buf.region.abandoned.Store(true)
	s.Release()
}

// Borrow returns a buffer of another's memory, with one reference. Its last Release calls giveBack.
func Borrow(data []byte, giveBack func()) *Buffer {
	b := &Buffer{B: data[:len(data):len(data)], giveBack: giveBack}
	b.refs.Store(1)
	return b
}

// A sharedFile is behind a region.
type sharedFile struct {
	descriptor int
	id         uint64
	mapping    []byte
}

var lastFileID atomic.Uint64
