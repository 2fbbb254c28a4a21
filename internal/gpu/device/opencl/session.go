package opencl

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

var errClosed = errors.New("opencl: the session is closed")

type buffer struct {
	handle handle
	size   int
}

// A session passes the driver only objects from its tables, which Close empties.
type session struct {
	*hardware
	context, queue handle // zero once closed
	buffers        map[*buffer]bool
	kernels        map[*kernel]bool
	programs       map[string]handle // by source
	named          map[entry]*kernel
}

func (h *hardware) Open() (device.Session, error) {
	s := &session{
		hardware: h, buffers: map[*buffer]bool{}, kernels: map[*kernel]bool{},
		programs: map[string]handle{}, named: map[entry]*kernel{},
	}
	var result status
	properties := [...]uintptr{contextPlatform, uintptr(h.platform), 0}
	keepSignals(false, func() { s.context = h.cl.CreateContext(&properties[0], 1, new(h.id), 0, 0, &result) })
	if result != success {
		return nil, result.err(fmt.Sprintf("open %q", h.info.Name))
	}
	if s.queue = h.cl.CreateCommandQueue(s.context, h.id, 0, &result); result != success {
		_ = h.cl.ReleaseContext(s.context)
		return nil, result.err(fmt.Sprintf("make a queue on %q", h.info.Name))
	}
	return s, nil
}

func (s *session) Alloc(size int) (device.Memory, error) {
	if s.context == 0 {
		return nil, errClosed
	}
	if size < 1 {
		return nil, fmt.Errorf("opencl: a block of %d bytes, want at least one", size)
	}
	if err := s.take(size); err != nil {
		return nil, err
	}
	const word = 8 // filling by bytes is slow
	padded := (uintptr(size) + word - 1) / word * word
	var result status
	b := &buffer{s.cl.CreateBuffer(s.context, memReadWrite, padded, 0, &result), size}
	if result == success {
		result = s.await(func(event *handle) status {
			return s.cl.EnqueueFillBuffer(s.queue, b.handle, new(uint64), word, 0, padded, 0, nil, event)
		})
		if result == success {
			s.buffers[b] = true
			return b, nil
		}
		_ = s.cl.ReleaseMemObject(b.handle)
	}
	s.used.Add(-int64(size))
	if result == outOfResources {
		result = allocationFailure
	}
	return nil, result.err(fmt.Sprintf("allocate %d bytes", size))
}

// await runs one command to its end. Only its event tells whether it failed.
func (s *session) await(enqueue func(event *handle) status) status {
	var event handle
	if result := enqueue(&event); result != success {
		return result
	}
	defer func() { _ = s.cl.ReleaseEvent(event) }()
	return s.cl.WaitForEvents(1, &event)
}

func (s *session) buffer(m device.Memory) (*buffer, error) {
	if b, _ := m.(*buffer); s.buffers[b] {
		return b, nil
	}
	return nil, fmt.Errorf("opencl: this %T is not memory that the session holds", m)
}

func (s *session) Free(m device.Memory) error {
	b, err := s.buffer(m)
	if err != nil {
		return err
	}
	delete(s.buffers, b)
	s.used.Add(-int64(b.size))
	return s.cl.ReleaseMemObject(b.handle).err("free a block")
}

func (s *session) Upload(to device.Memory, offset int, data []byte) error {
	if err := s.transfer("upload", s.cl.EnqueueWriteBuffer, to, offset, data); err != nil {
		return err
	}
	// A blocking write promises only that the driver has taken the bytes.
	return s.cl.Finish(s.queue).err("upload")
}

func (s *session) Download(data []byte, from device.Memory, offset int) error {
	return s.transfer("download", s.cl.EnqueueReadBuffer, from, offset, data)
}

func (s *session) transfer(doing string, call transfer, m device.Memory, offset int, data []byte) error {
	b, err := s.buffer(m)
	if err != nil || len(data) == 0 {
		return err
	}
	return call(s.queue, b.handle, blocking, uintptr(offset), uintptr(len(data)), &data[0], 0, nil, nil).err(doing)
}

func (s *session) Close() error {
	if s.context == 0 {
		return nil
	}
	var errs []error
	for b := range s.buffers {
		errs = append(errs, s.Free(b))
	}
	for k := range s.kernels {
		errs = append(errs, s.cl.ReleaseKernel(k.handle).err("release a kernel"))
	}
	for _, program := range s.programs {
		errs = append(errs, s.cl.ReleaseProgram(program).err("release a program"))
	}
	errs = append(errs,
		s.cl.ReleaseCommandQueue(s.queue).err("release the queue"),
		s.cl.ReleaseContext(s.context).err("release the context"))
	*s = session{hardware: s.hardware}
	return errors.Join(errs...)
}

// BareUpload is the baseline for benchmarks of uploads. It calls run, and each call of upload is one
// blocking clEnqueueWriteBuffer of data, the clFinish that ends it, and nothing else.
func BareUpload(s device.Session, to device.Memory, data []byte, run func(upload func() error) error) error {
	own, ok := s.(*session)
	if !ok {
		return fmt.Errorf("opencl: a %T is not an OpenCL session", s)
	}
	b, err := own.buffer(to)
	if err != nil {
		return err
	}
	return run(func() error {
		result := own.cl.EnqueueWriteBuffer(own.queue, b.handle, blocking, 0, uintptr(len(data)), unsafe.SliceData(data), 0, nil, nil)
		if result == success {
			result = own.cl.Finish(own.queue)
		}
		return result.err("upload")
	})
}
