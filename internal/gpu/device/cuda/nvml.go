package cuda

import (
	"unsafe"

	"github.com/google/uuid"
)

var (
	nvmlInit          = symbol{"nvmlInit_v2", 0}
	nvmlDriverVersion = symbol{"nvmlSystemGetDriverVersion", 2}
	nvmlHandleByUUID  = symbol{"nvmlDeviceGetHandleByUUID", 2}
	nvmlMemoryInfo    = symbol{"nvmlDeviceGetMemoryInfo", 2}
)

const nvmlVersionSize = 80

// nvml is NVIDIA's management library. Unlike CUDA it tells the free memory without a context,
// which would itself take hundreds of megabytes. Without the library each answer is zero.
type nvml struct {
	library uintptr
}

func loadNVML(name string) nvml {
	library, err := openLibrary(name)
	if err != nil || !(nvml{library}).call(nvmlInit) {
		return nvml{}
	}
	return nvml{library}
}

// call reports whether the function exists and succeeded.
//
//go:uintptrescapes
func (n nvml) call(s symbol, args ...uintptr) bool {
	if n.library == 0 || len(args) != s.params {
		return false
	}
	address := findSymbol(n.library, s.name)
	return address != 0 && int32(callC(address, args)) == 0
}

func (n nvml) driverVersion() string {
	var text [nvmlVersionSize]byte
	if !n.call(nvmlDriverVersion, uintptr(unsafe.Pointer(&text)), nvmlVersionSize) {
		return ""
	}
	return cText(text[:])
}

// freeMemory finds the device by its UUID, because CUDA and NVML number devices differently.
func (n nvml) freeMemory(id uuid.UUID) int64 {
	for _, prefix := range []string{"GPU-", "MIG-"} {
		var handle uintptr
		var memory struct{ total, free, used uint64 }
		if n.call(nvmlHandleByUUID, uintptr(unsafe.Pointer(cString(prefix+id.String()))), uintptr(unsafe.Pointer(&handle))) &&
			n.call(nvmlMemoryInfo, handle, uintptr(unsafe.Pointer(&memory))) {
			return max(int64(memory.free), 1) // zero would mean unknown
		}
	}
	return 0
}
