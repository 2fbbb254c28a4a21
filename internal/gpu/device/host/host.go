// Package host is the device whose memory is the process's own and whose kernels are Go functions.
package host

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/gpu/device"
)

const (
	// assumedMemory stands in where the system does not tell how much it has.
	assumedMemory = 4 << 30
	// mostIn32Bits leaves the rest of a small address space to the program.
	mostIn32Bits = 1 << 30
)

var errClosed = errors.New("host: the session is closed")

// Device returns the host. All its sessions together hold at most half of the memory that the
// process may use, because Go ends a program whose allocation fails.
func Device() device.Device { return whole() }

var whole = sync.OnceValue(func() *pool {
	memory := systemMemory()
	if memory <= 0 {
		memory = assumedMemory
	}
	limit := memory / 2
	if math.MaxInt == math.MaxInt32 {
		limit = min(limit, mostIn32Bits)
	}
	return &pool{key: "host", limit: limit}
})

// Limited returns a new host device with so many bytes of memory.
func Limited(bytes int64) device.Device {
	return &pool{key: fmt.Sprintf("host-%d", bytes), limit: max(bytes, 0)}
}

// A pool counts the memory of a device's sessions.
type pool struct {
	key   string
	limit int64

	mu   sync.Mutex
	used int64
}

func (p *pool) Info() device.Info {
	p.mu.Lock()
	defer p.mu.Unlock()
	return device.Info{
		API: device.Host, Name: "host memory", Key: p.key,
		TotalMemory: p.limit, FreeMemory: p.limit - p.used, Multiprocessors: runtime.NumCPU(),
	}
}

func (p *pool) Open() (device.Session, error) {
	return &session{pool: p, blocks: map[*block]struct{}{}}, nil
}

func (p *pool) take(size int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if free := p.limit - p.used; int64(size) > free {
		return fmt.Errorf("host: %w: %d bytes wanted, %d of %d free", device.ErrOutOfMemory, size, free, p.limit)
	}
	p.used += int64(size)
	return nil
}

func (p *pool) give(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used -= int64(size)
}

type block struct{ bytes []byte }

type session struct {
	pool   *pool
	blocks map[*block]struct{} // nil once closed
}

func (s *session) Alloc(size int) (device.Memory, error) {
	if s.blocks == nil {
		return nil, errClosed
	}
	if size < 1 {
		return nil, fmt.Errorf("host: a block of %d bytes, want at least one", size)
	}
	if err := s.pool.take(size); err != nil {
		return nil, err
	}
	words := make([]uint64, (size-1)/8+1) // aligned for every scalar
	b := &block{unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)}
	s.blocks[b] = struct{}{}
	return b, nil
}

func (s *session) block(m device.Memory) (*block, error) {
	b, _ := m.(*block)
	if _, ok := s.blocks[b]; !ok {
		return nil, fmt.Errorf("host: this %T is not memory that the session holds", m)
	}
	return b, nil
}

func (s *session) Free(m device.Memory) error {
	b, err := s.block(m)
	if err == nil {
		s.release(b)
	}
	return err
}

func (s *session) release(b *block) {
	s.pool.give(len(b.bytes))
	delete(s.blocks, b)
	b.bytes = nil
}

func (s *session) Upload(to device.Memory, offset int, data []byte) error {
	b, err := s.block(to)
	if err == nil {
		buffer.Move(b.bytes[offset:], data)
	}
	return err
}

func (s *session) Download(data []byte, from device.Memory, offset int) error {
	b, err := s.block(from)
	if err == nil {
		buffer.Move(data, b.bytes[offset:])
	}
	return err
}

func (s *session) Close() error {
	for b := range s.blocks {
		s.release(b)
	}
	s.blocks = nil
	return nil
}
