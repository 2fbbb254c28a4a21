package opencl

import (
	"bytes"
	"fmt"
	"strings"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

// A handle is a pointer to one of the driver's objects.
type handle uintptr

// An api is the part of OpenCL 1.2 that is used. Each field is the function "cl" + its name.
type api struct {
	GetPlatformIDs  func(n uint32, platforms *handle, found *uint32) status
	GetPlatformInfo query
	GetDeviceIDs    func(platform handle, types uint64, n uint32, devices *handle, found *uint32) status
	GetDeviceInfo   query

	CreateContext       func(properties *uintptr, n uint32, devices *handle, notify, user uintptr, result *status) handle
	ReleaseContext      func(handle) status
	CreateCommandQueue  func(context, device handle, properties uint64, result *status) handle
	ReleaseCommandQueue func(handle) status
	Finish              func(queue handle) status
	WaitForEvents       func(n uint32, events *handle) status
	ReleaseEvent        func(handle) status

	CreateBuffer       func(context handle, flags uint64, size, host uintptr, result *status) handle
	ReleaseMemObject   func(handle) status
	EnqueueFillBuffer  func(queue, buffer handle, pattern *uint64, patternSize, offset, size uintptr, n uint32, after, event *handle) status
	EnqueueWriteBuffer transfer
	EnqueueReadBuffer  transfer

	CreateProgramWithSource func(context handle, n uint32, texts **byte, lengths *uintptr, result *status) handle
	BuildProgram            func(program handle, n uint32, devices *handle, options string, notify, user uintptr) status
	GetProgramBuildInfo     func(program, device handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status
	ReleaseProgram          func(handle) status

	CreateKernel           func(program handle, name string, result *status) handle
	GetKernelInfo          query
	GetKernelArgInfo       func(kernel handle, index, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status
	GetKernelWorkGroupInfo func(kernel, device handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status
	SetKernelArg           func(kernel handle, index uint32, size uintptr, value *byte) status
	EnqueueNDRangeKernel   func(queue, kernel handle, dimensions uint32, offset, global, local *uintptr, n uint32, after, event *handle) status
	ReleaseKernel          func(handle) status
}

type (
	query    func(object handle, name uint32, size uintptr, value unsafe.Pointer, needed *uintptr) status
	transfer func(queue, buffer handle, blocking uint32, offset, size uintptr, data *byte, n uint32, after, event *handle) status
)

const (
	typeGPU      = 1 << 2
	typeAll      = 0xffffffff
	memReadWrite = 1
	blocking     = 1

	platformName    = 0x0902
	contextPlatform = 0x1084
	programBuildLog = 0x1183

	deviceType            = 0x1000
	deviceVendorID        = 0x1001
	deviceComputeUnits    = 0x1002
	deviceClock           = 0x100c
	deviceMemory          = 0x101f
	deviceName            = 0x102b
	deviceDriverVersion   = 0x102d
	deviceExtensions      = 0x1030
	deviceDoubleConfig    = 0x1032
	deviceFloatLanes      = 0x103a
	devicePCIAddress      = 0x410f // cl_khr_pci_bus_info
	deviceTopology        = 0x4037 // cl_amd_device_attribute_query
	deviceUUID            = 0x106a // cl_khr_device_uuid
	deviceCapabilityMajor = 0x4000 // cl_nv_device_attribute_query
	deviceCapabilityMinor = 0x4001

	kernelArgCount          = 0x1191
	kernelArgAddressSpace   = 0x1196
	kernelArgTypeName       = 0x1198
	kernelGroupSize         = 0x11b0
	kernelRequiredGroupSize = 0x11b1

	spaceGlobal   = 0x119b
	spaceConstant = 0x119d
	spacePrivate  = 0x119e
)

// A status is the result of a call.
type status int32

const (
	success           status = 0
	deviceNotFound    status = -1
	allocationFailure status = -4
	outOfResources    status = -5
	outOfHostMemory   status = -6
	invalidBufferSize status = -61
	platformNotFound  status = -1001
)

var statusTexts = map[status]string{
	-2: "device not available", -3: "compiler not available", -4: "allocation failure",
	-5: "out of resources", -6: "out of host memory", -11: "build failure", -14: "execution failed",
	-19: "no information on arguments", -30: "invalid value", -36: "invalid command queue",
	-46: "no kernel of that name", -51: "wrong size", -54: "invalid work-group size",
	-61: "more than the device allows in one block", -63: "too many threads",
}

func (s status) Error() string {
	if text, ok := statusTexts[s]; ok {
		return fmt.Sprintf("%s (error %d)", text, int32(s))
	}
	return fmt.Sprintf("error %d", int32(s))
}

// err says what failed, or is nil.
func (s status) err(doing string) error {
	switch s {
	case success:
		return nil
	case allocationFailure, outOfHostMemory, invalidBufferSize:
		return fmt.Errorf("opencl: %s: %w: %w", doing, device.ErrOutOfMemory, s)
	}
	return fmt.Errorf("opencl: %s: %w", doing, s)
}

// value returns a property of fixed size, or zero if the driver does not know it.
func value[T any](q query, object handle, name uint32) T {
	var v, zero T
	if q(object, name, unsafe.Sizeof(v), unsafe.Pointer(&v), nil) != success {
		return zero
	}
	return v
}

// text returns a property that is a string, or "" if the driver does not know it.
func text(q query, object handle, name uint32) string {
	var size uintptr
	if q(object, name, 0, nil, &size) != success || size == 0 {
		return ""
	}
	buffer := make([]byte, size)
	if q(object, name, size, unsafe.Pointer(&buffer[0]), nil) != success {
		return ""
	}
	buffer, _, _ = bytes.Cut(buffer, []byte{0})
	return strings.TrimSpace(string(buffer))
}

// list calls a function that counts objects, and again for the objects.
func list(get func(n uint32, objects *handle, found *uint32) status) ([]handle, status) {
	var n uint32
	if s := get(0, nil, &n); s != success || n == 0 {
		return nil, s
	}
	objects := make([]handle, n)
	if s := get(n, &objects[0], nil); s != success {
		return nil, s
	}
	return objects, success
}
