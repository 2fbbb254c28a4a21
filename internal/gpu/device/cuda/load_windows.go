//go:build amd64 || arm64

package cuda

import (
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	driverLibrary = "nvcuda.dll"
	nvmlLibrary   = "nvml.dll"
)

func openLibrary(name string) (uintptr, error) {
	h, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	return uintptr(h), err
}

// findSymbol returns 0 for a name that the library lacks.
func findSymbol(library uintptr, name string) uintptr {
	address, _ := windows.GetProcAddress(windows.Handle(library), name)
	return address
}

func callC(function uintptr, args []uintptr) uintptr {
	r, _, _ := syscall.SyscallN(function, args...)
	return r
}
