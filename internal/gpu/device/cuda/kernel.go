package cuda

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

const (
	blockThreads = 256
	maxBlocks    = math.MaxInt32
	logSize      = 16 << 10
)

type kernel struct {
	owner    *session
	name     string
	function uintptr
	params   []param
	block    int // threads in each block
}

func (s *session) Compile(source device.Source) (device.Kernel, error) {
	if source.PTX == "" {
		return nil, fmt.Errorf("cuda: kernel %q has no PTX", source.Name)
	}
	if strings.ContainsRune(source.PTX, 0) {
		return nil, fmt.Errorf("cuda: the PTX of kernel %q is not text: it has a zero byte", source.Name)
	}
	k := &kernel{owner: s, name: source.Name}
	err := s.do(func() error {
		module, err := s.loadModule(source.PTX)
		if err != nil {
			return err
		}
		if err := k.bind(module, source.PTX); err != nil {
			return errors.Join(err, s.call(cuModuleUnload, module))
		}
		s.modules = append(s.modules, module)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("compiling kernel %q: %w", source.Name, err)
	}
	return k, nil
}

func (s *session) loadModule(ptx string) (uintptr, error) {
	log := make([]byte, logSize)
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&log[0])
	options := [...]int32{jitErrorLog, jitErrorLogSize}
	values := [...]uintptr{uintptr(unsafe.Pointer(&log[0])), logSize}
	var module uintptr
	// The space keeps the driver from taking the text for a binary, whose lengths it would trust.
	err := s.call(cuModuleLoadDataEx, uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(cString(" "+ptx))),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if text := strings.TrimSpace(cText(log)); err != nil && text != "" {
		err = fmt.Errorf("%w\n%s", err, text)
	}
	return module, err
}

// bind finds k's entry point in module.
func (k *kernel) bind(module uintptr, ptx string) error {
	params, err := parseParams(ptx, k.name)
	if err != nil {
		return err
	}
	s := k.owner
	var function uintptr
	if err := s.call(cuModuleGetFunction, uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(cString(k.name)))); err != nil {
		return err
	}
	var most int32
	if err := s.call(cuFuncGetAttribute, uintptr(unsafe.Pointer(&most)), funcMaxThreadsPerBlock, function); err != nil {
		return err
	}
	k.function, k.params, k.block = function, params, max(1, min(blockThreads, int(most)))
	return nil
}

// pack checks args, and puts each into a word. The hosts are little-endian, so a 32-bit value
// starts where its word does.
func (k *kernel) pack(args []any) ([]uint64, error) {
	if len(args) != len(k.params) {
		return nil, fmt.Errorf("cuda: kernel %q takes %d arguments %v, not %d", k.name, len(k.params), k.params, len(args))
	}
	words := make([]uint64, len(args))
	for i, arg := range args {
		if !k.params[i].accepts(arg) {
			return nil, fmt.Errorf("cuda: argument %d of kernel %q is of type %T, but the parameter is %v", i+1, k.name, arg, k.params[i])
		}
		switch v := arg.(type) {
		case int32:
			words[i] = uint64(uint32(v))
		case uint32:
			words[i] = uint64(v)
		case int64:
			words[i] = uint64(v)
		case uint64:
			words[i] = v
		case float32:
			words[i] = uint64(math.Float32bits(v))
		case float64:
			words[i] = math.Float64bits(v)
		default:
			address, err := k.owner.locate(v, 0, 0)
			if err != nil {
				return nil, fmt.Errorf("argument %d of kernel %q: %w", i+1, k.name, err)
			}
			words[i] = uint64(address)
		}
	}
	return words, nil
}

func (s *session) Launch(launched device.Kernel, threads int, args ...any) error {
	k, _ := launched.(*kernel)
	if k == nil || k.owner != s {
		return errors.New("cuda: the kernel is not of this session")
	}
	words, err := k.pack(args)
	if err != nil || threads == 0 {
		return err
	}
	blocks := (threads-1)/k.block + 1
	if threads < 0 || int64(blocks) > maxBlocks {
		return fmt.Errorf("cuda: kernel %q cannot run %d threads", k.name, threads)
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	pointers := make([]*uint64, len(words)+1) // never empty, so it has an address
	for i := range words {
		pins.Pin(&words[i])
		pointers[i] = &words[i]
	}
	err = s.do(func() error {
		return s.finish(s.call(cuLaunchKernel, k.function, uintptr(blocks), 1, 1, uintptr(k.block), 1, 1,
			0, s.stream, uintptr(unsafe.Pointer(&pointers[0])), 0))
	})
	if err != nil {
		return fmt.Errorf("running kernel %q: %w", k.name, err)
	}
	return nil
}
