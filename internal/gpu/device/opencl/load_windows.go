//go:build amd64 || arm64

package opencl

import "golang.org/x/sys/windows"

func openLibrary() func(symbol string) (uintptr, error) {
	library, err := windows.LoadLibraryEx("OpenCL.dll", 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil
	}
	return func(symbol string) (uintptr, error) { return windows.GetProcAddress(library, symbol) }
}
