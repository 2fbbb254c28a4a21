//go:build !(linux || windows) || !(amd64 || arm64) || android

package cuda

import "errors"

// NVIDIA has no driver for these systems. No library opens, so nothing is looked up or called.
const (
	driverLibrary = ""
	nvmlLibrary   = ""
)

func openLibrary(string) (uintptr, error) { return 0, errors.ErrUnsupported }

func findSymbol(uintptr, string) uintptr { return 0 }

func callC(uintptr, []uintptr) uintptr { return uintptr(errNoDevice) }
