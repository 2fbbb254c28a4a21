//go:build (amd64 || arm64) && !android

package cuda

import "github.com/ebitengine/purego"

const (
	driverLibrary = "libcuda.so.1"
	nvmlLibrary   = "libnvidia-ml.so.1"
)

func openLibrary(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// findSymbol returns 0 for a name that the library lacks.
func findSymbol(library uintptr, name string) uintptr {
	address, _ := purego.Dlsym(library, name)
	return address
}

func callC(function uintptr, args []uintptr) uintptr {
	r, _, _ := purego.SyscallN(function, args...)
	return r
}
