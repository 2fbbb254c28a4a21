package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

// A function is an entry point of the driver, by its name in the library.
type function int

const (
	cuInit function = iota
	cuGetErrorName
	cuGetErrorString
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetUUID
	cuDeviceTotalMem
	cuDeviceGetAttribute
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxPushCurrent
	cuCtxPopCurrent
	cuStreamCreate
	cuStreamSynchronize
	cuStreamDestroy
	cuMemAlloc
	cuMemFree
	cuMemsetD8Async
	cuMemcpyHtoD
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuModuleLoadDataEx
	cuModuleGetFunction
	cuModuleUnload
	cuFuncGetAttribute
	cuLaunchKernel
	functionCount
)

// A symbol is a C function whose parameters are all integers or pointers.
type symbol struct {
	name   string
	params int
}

// The names without _v2 are kept by the driver for old programs, and many take 32-bit sizes.
var symbols = [functionCount]symbol{
	cuInit:                    {"cuInit", 1},
	cuGetErrorName:            {"cuGetErrorName", 2},
	cuGetErrorString:          {"cuGetErrorString", 2},
	cuDeviceGetCount:          {"cuDeviceGetCount", 1},
	cuDeviceGet:               {"cuDeviceGet", 2},
	cuDeviceGetName:           {"cuDeviceGetName", 3},
	cuDeviceGetUUID:           {"cuDeviceGetUuid_v2", 2}, // tells the MIG instances of a card apart
	cuDeviceTotalMem:          {"cuDeviceTotalMem_v2", 2},
	cuDeviceGetAttribute:      {"cuDeviceGetAttribute", 3},
	cuDevicePrimaryCtxRetain:  {"cuDevicePrimaryCtxRetain", 2},
	cuDevicePrimaryCtxRelease: {"cuDevicePrimaryCtxRelease_v2", 1},
	cuCtxPushCurrent:          {"cuCtxPushCurrent_v2", 1},
	cuCtxPopCurrent:           {"cuCtxPopCurrent_v2", 1},
	cuStreamCreate:            {"cuStreamCreate", 2},
	cuStreamSynchronize:       {"cuStreamSynchronize", 1},
	cuStreamDestroy:           {"cuStreamDestroy_v2", 1},
	cuMemAlloc:                {"cuMemAlloc_v2", 2},
	cuMemFree:                 {"cuMemFree_v2", 1},
	cuMemsetD8Async:           {"cuMemsetD8Async", 4},
	cuMemcpyHtoD:              {"cuMemcpyHtoD_v2", 3},
	cuMemcpyHtoDAsync:         {"cuMemcpyHtoDAsync_v2", 4},
	cuMemcpyDtoHAsync:         {"cuMemcpyDtoHAsync_v2", 4},
	cuModuleLoadDataEx:        {"cuModuleLoadDataEx", 5},
	cuModuleGetFunction:       {"cuModuleGetFunction", 3},
	cuModuleUnload:            {"cuModuleUnload", 1},
	cuFuncGetAttribute:        {"cuFuncGetAttribute", 3},
	cuLaunchKernel:            {"cuLaunchKernel", 11},
}

// A result is a CUresult.
type result int32

const (
	errOutOfMemory result = 2
	errStubLibrary result = 34
	errNoDevice    result = 100
)

const (
	attrClockKHz        = 13
	attrMultiprocessors = 16
	attrCapabilityMajor = 75
	attrCapabilityMinor = 76

	funcMaxThreadsPerBlock = 0

	jitErrorLog     = 5
	jitErrorLogSize = 6
)

var errNoDriver = errors.New("cuda: no driver")

// A driver is a loaded library. It is never unloaded, because it starts threads of its own.
type driver struct {
	address [functionCount]uintptr
}

func loadDriver(name string) (*driver, error) {
	library, err := openLibrary(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoDriver, err)
	}
	d := new(driver)
	for f, s := range symbols {
		if d.address[f] = findSymbol(library, s.name); d.address[f] == 0 {
			return nil, fmt.Errorf("cuda: %s lacks %s: a driver for CUDA 11.4 or later is needed", name, s.name)
		}
	}
	return d, nil
}

// call calls f. The directive keeps in place each pointer that is converted in the argument list.
//
//go:uintptrescapes
func (d *driver) call(f function, args ...uintptr) error {
	s := symbols[f]
	if len(args) != s.params {
		return fmt.Errorf("cuda: %s takes %d arguments, not %d", s.name, s.params, len(args))
	}
	code := result(callC(d.address[f], args))
	if code == 0 {
		return nil
	}
	text := fmt.Sprintf("cuda: %s: error %d", s.name, code)
	for _, describe := range []function{cuGetErrorName, cuGetErrorString} {
		if words := d.describe(describe, code); words != "" {
			text += ": " + words
		}
	}
	return &driverError{code, text}
}

func (d *driver) describe(f function, code result) string {
	var text *byte
	if invoke(d.address[f], uintptr(code), uintptr(unsafe.Pointer(&text))) != 0 || text == nil {
		return ""
	}
	n := 0
	for n < 1024 && *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(text, n))
}

// invoke calls a C function that returns an int.
//
//go:uintptrescapes
func invoke(address uintptr, args ...uintptr) int32 { return int32(callC(address, args)) }

type driverError struct {
	code result
	text string
}

func (e *driverError) Error() string { return e.text }

func (e *driverError) Is(target error) bool {
	return target == device.ErrOutOfMemory && e.code == errOutOfMemory
}

// hasCode reports whether the driver gave err with this code.
func hasCode(err error, code result) bool {
	var e *driverError
	return errors.As(err, &e) && e.code == code
}

// cText returns what a C function wrote into buffer.
func cText(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
