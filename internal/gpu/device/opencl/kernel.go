package opencl

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

// groupSize is fixed because PoCL compiles a kernel anew for each size.
const groupSize = 256

//go:embed builtin.cl
var builtins string

var (
	builtinNames = map[device.Op]string{
		device.Add: "add", device.AddScalar: "add_scalar", device.Scale: "scale", device.Subtract: "subtract",
	}
	preludes = map[device.Scalar]string{
		device.Float32: "#define T float\n",
		device.Float64: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#define T double\n",
	}
	goTypes = map[string]string{
		"int": "int32", "uint": "uint32", "long": "int64", "ulong": "uint64", "float": "float32", "double": "float64",
	}
)

// An entry is a kernel's name in a program.
type entry struct {
	program handle
	name    string
}

type kernel struct {
	handle     handle
	name       string
	parameters []parameter
	group      uintptr
}

// A parameter is checked here, because a driver would take any 8 bytes for a buffer, and crash.
type parameter struct {
	typeName string
	block    bool
}

func (s *session) Builtin(op device.Op, scalar device.Scalar) (device.Kernel, error) {
	name, prelude := builtinNames[op], preludes[scalar]
	if name == "" || prelude == "" {
		return nil, fmt.Errorf("opencl: no operation %d for scalars of %d bytes", op, scalar)
	}
	if scalar == device.Float64 && !s.doubles {
		return nil, s.noDoubles()
	}
	return s.Compile(device.Source{Name: name, OpenCL: prelude + builtins})
}

func (h *hardware) noDoubles() error {
	return fmt.Errorf("opencl: %q cannot compute with float64: use float32", h.info.Name)
}

func (s *session) Compile(source device.Source) (device.Kernel, error) {
	switch {
	case s.context == 0:
		return nil, errClosed
	case source.OpenCL == "":
		return nil, fmt.Errorf("opencl: kernel %q has no OpenCL source", source.Name)
	case strings.ContainsRune(source.Name, 0) || strings.ContainsRune(source.OpenCL, 0):
		return nil, fmt.Errorf("opencl: kernel %q has a zero byte in its name or source", source.Name)
	}
	program, err := s.build(source)
	if err != nil {
		if !s.doubles && strings.Contains(source.OpenCL, "double") {
			err = fmt.Errorf("%w: %w", s.noDoubles(), err)
		}
		return nil, err
	}
	if k := s.named[entry{program, source.Name}]; k != nil {
		return k, nil
	}
	var result status
	k := &kernel{handle: s.cl.CreateKernel(program, source.Name, &result), name: source.Name}
	if result != success {
		return nil, result.err(fmt.Sprintf("kernel %q", k.name))
	}
	if err := s.inspect(k); err != nil {
		_ = s.cl.ReleaseKernel(k.handle)
		return nil, err
	}
	s.named[entry{program, k.name}], s.kernels[k] = k, true
	return k, nil
}

func (s *session) build(source device.Source) (handle, error) {
	if program, ok := s.programs[source.OpenCL]; ok {
		return program, nil
	}
	doing := fmt.Sprintf("compile kernel %q", source.Name)
	code := &append([]byte(source.OpenCL), 0)[0]
	var pins runtime.Pinner
	pins.Pin(code)
	defer pins.Unpin()
	var result status
	program := s.cl.CreateProgramWithSource(s.context, 1, &code, nil, &result)
	if result != success {
		return 0, result.err(doing)
	}
	keepSignals(false, func() { result = s.cl.BuildProgram(program, 1, new(s.id), "-cl-kernel-arg-info", 0, 0) })
	if result != success {
		log := text(func(program handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status {
			return s.cl.GetProgramBuildInfo(program, s.id, name, size, value, needed)
		}, program, programBuildLog)
		_ = s.cl.ReleaseProgram(program)
		return 0, fmt.Errorf("%w\n%s", result.err(doing), log)
	}
	s.programs[source.OpenCL] = program
	return program, nil
}

// inspect reads a kernel's parameters, and chooses the size of its work groups.
func (s *session) inspect(k *kernel) error {
	for i := range value[uint32](s.cl.GetKernelInfo, k.handle, kernelArgCount) {
		q := func(kernel handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status {
			return s.cl.GetKernelArgInfo(kernel, i, name, size, value, needed)
		}
		space, typeName := value[uint32](q, k.handle, kernelArgAddressSpace), text(q, k.handle, kernelArgTypeName)
		block := (space == spaceGlobal || space == spaceConstant) && !strings.HasPrefix(typeName, "image")
		// A typedef hides its size, and PoCL does not check that either.
		if !block && (space != spacePrivate || goTypes[typeName] == "") {
			return fmt.Errorf("opencl: kernel %q: parameter %d (%q) must be a global or constant pointer, "+
				"or an int, uint, long, ulong, float or double without a typedef", k.name, i, typeName)
		}
		k.parameters = append(k.parameters, parameter{typeName, block})
	}
	q := func(kernel handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status {
		return s.cl.GetKernelWorkGroupInfo(kernel, s.id, name, size, value, needed)
	}
	required, most := value[[3]uintptr](q, k.handle, kernelRequiredGroupSize), value[uintptr](q, k.handle, kernelGroupSize)
	k.group = cmp.Or(required[0], min(most, groupSize), 1)
	return nil
}

func (s *session) Launch(given device.Kernel, threads int, args ...any) error {
	k, _ := given.(*kernel)
	switch {
	case !s.kernels[k]:
		return fmt.Errorf("opencl: this %T is not a kernel of the session", given)
	case threads < 0:
		return fmt.Errorf("opencl: kernel %q: %d threads", k.name, threads)
	case len(args) != len(k.parameters):
		return fmt.Errorf("opencl: kernel %q: %d arguments, want %d", k.name, len(args), len(k.parameters))
	}
	for i, arg := range args {
		if err := s.set(k, i, arg); err != nil {
			return fmt.Errorf("opencl: kernel %q: argument %d (%T for %s): %w", k.name, i, arg, k.parameters[i].typeName, err)
		}
	}
	if threads == 0 {
		return nil
	}
	global := (uintptr(threads) + k.group - 1) / k.group * k.group
	result := s.await(func(event *handle) status {
		return s.cl.EnqueueNDRangeKernel(s.queue, k.handle, 1, nil, &global, new(k.group), 0, nil, event)
	})
	if result != success {
		return result.err(fmt.Sprintf("run kernel %q", k.name))
	}
	return nil
}

func (s *session) set(k *kernel, i int, arg any) error {
	if p := k.parameters[i]; p.block {
		b, _ := arg.(*buffer)
		if !s.buffers[b] {
			return errors.New("want memory that the session holds")
		}
		arg = uint64(b.handle)
	} else if want := goTypes[p.typeName]; want != fmt.Sprintf("%T", arg) {
		return fmt.Errorf("want %s", want)
	}
	data, err := binary.Append(nil, binary.NativeEndian, arg)
	if err != nil {
		return err
	}
	if result := s.cl.SetKernelArg(k.handle, uint32(i), uintptr(len(data)), &data[0]); result != success {
		return result
	}
	return nil
}
