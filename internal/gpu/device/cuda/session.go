package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

var errClosed = errors.New("cuda: the session is closed")

// A session is a stream in the device's primary context. All sessions of a process share that
// context, and the driver frees it when the last one closes.
type session struct {
	*driver
	device   uintptr
	capacity int     // the total memory
	context  uintptr // 0 once closed
	stream   uintptr
	modules  []uintptr
	builtins map[builtin]*kernel
}

type memory struct {
	owner   *session // nil once freed
	address uintptr
	size    int
}

func (g *gpu) Open() (device.Session, error) {
	s := &session{driver: g.driver, device: uintptr(g.handle), capacity: int(g.info.TotalMemory), builtins: map[builtin]*kernel{}}
	var context, stream uintptr
	if err := s.call(cuDevicePrimaryCtxRetain, uintptr(unsafe.Pointer(&context)), s.device); err != nil {
		return nil, err
	}
	s.context = context
	if err := s.do(func() error { return s.call(cuStreamCreate, uintptr(unsafe.Pointer(&stream)), 0) }); err != nil {
		return nil, errors.Join(err, s.call(cuDevicePrimaryCtxRelease, s.device))
	}
	s.stream = stream
	return s, nil
}

// do runs f with the context current. That is a property of the thread, so the goroutine stays on
// its thread, and leaves it as it was for other users of CUDA in the process.
func (s *session) do(f func() error) error {
	if s.context == 0 {
		return errClosed
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := s.call(cuCtxPushCurrent, s.context); err != nil {
		return err
	}
	err := f()
	var popped uintptr
	if popErr := s.call(cuCtxPopCurrent, uintptr(unsafe.Pointer(&popped))); err == nil {
		return popErr
	}
	return err
}

// finish waits for the work that was just queued, unless queueing failed.
func (s *session) finish(queued error) error {
	if queued != nil {
		return queued
	}
	return s.call(cuStreamSynchronize, s.stream)
}

// locate returns the device's address of a range of m.
func (s *session) locate(m device.Memory, offset, size int) (uintptr, error) {
	block, _ := m.(*memory)
	if block == nil || block.owner != s {
		return 0, errors.New("cuda: the memory is freed or belongs to another session")
	}
	if offset < 0 || size > block.size-offset {
		return 0, fmt.Errorf("cuda: %d bytes at offset %d lie outside a block of %d", size, offset, block.size)
	}
	return block.address + uintptr(offset), nil
}

func (s *session) Alloc(size int) (device.Memory, error) {
	if size < 1 {
		return nil, fmt.Errorf("cuda: cannot allocate %d bytes", size)
	}
	var address uintptr
	err := s.do(func() error {
		if size > s.capacity {
			// The driver calls sizes far beyond any device invalid instead.
			return fmt.Errorf("cuda: %w: it has %d bytes", device.ErrOutOfMemory, s.capacity)
		}
		if err := s.call(cuMemAlloc, uintptr(unsafe.Pointer(&address)), uintptr(size)); err != nil {
			return err
		}
		if err := s.finish(s.call(cuMemsetD8Async, address, 0, uintptr(size), s.stream)); err != nil {
			return errors.Join(err, s.call(cuMemFree, address))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return &memory{owner: s, address: address, size: size}, nil
}

func (s *session) Free(m device.Memory) error {
	address, err := s.locate(m, 0, 0)
	if err != nil {
		return err
	}
	m.(*memory).owner = nil
	return s.do(func() error { return s.call(cuMemFree, address) })
}

func (s *session) Upload(to device.Memory, offset int, data []byte) error {
	address, err := s.locate(to, offset, len(data))
	if err != nil || len(data) == 0 {
		return err
	}
	defer runtime.KeepAlive(data) // until the stream has finished with it
	return s.do(func() error {
		return s.finish(s.call(cuMemcpyHtoDAsync, address, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), s.stream))
	})
}

func (s *session) Download(data []byte, from device.Memory, offset int) error {
	address, err := s.locate(from, offset, len(data))
	if err != nil || len(data) == 0 {
		return err
	}
	defer runtime.KeepAlive(data) // until the stream has finished with it
	return s.do(func() error {
		return s.finish(s.call(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&data[0])), address, uintptr(len(data)), s.stream))
	})
}

func (s *session) Close() error {
	if s.context == 0 {
		return nil
	}
	err := s.do(func() error {
		err := s.call(cuStreamDestroy, s.stream)
		for _, module := range s.modules {
			if unloadErr := s.call(cuModuleUnload, module); err == nil {
				err = unloadErr
			}
		}
		return err
	})
	s.context = 0
	return errors.Join(err, s.call(cuDevicePrimaryCtxRelease, s.device))
}

// BareUpload is the baseline for benchmarks of uploads. It makes the context of s current and calls
// run. Each call of upload, from run's goroutine, is one cuMemcpyHtoD of data and nothing else.
func BareUpload(s device.Session, to device.Memory, data []byte, run func(upload func() error) error) error {
	own, ok := s.(*session)
	if !ok {
		return fmt.Errorf("cuda: a %T is not a CUDA session", s)
	}
	address, err := own.locate(to, 0, len(data))
	if err != nil {
		return err
	}
	return own.do(func() error {
		return run(func() error {
			return own.call(cuMemcpyHtoD, address, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		})
	})
}
