//go:build (linux || darwin) && !android && (amd64 || arm64)

package opencl

import (
	"runtime"

	"github.com/ebitengine/purego"
)

func openLibrary() func(symbol string) (uintptr, error) {
	name := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		name = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	library, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil
	}
	return func(symbol string) (uintptr, error) { return purego.Dlsym(library, symbol) }
}
