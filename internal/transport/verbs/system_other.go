//go:build !linux || android || !(amd64 || arm64)

package verbs

import (
	"os"
	"runtime"
)

const errSystem = Unsupported("RDMA needs Linux on amd64 or arm64, and this is " +
	runtime.GOOS + "/" + runtime.GOARCH + ": use tcp://")

// As no library loads, nothing reaches the other functions.
func bindLibrary(string, map[string]*uintptr) error { return errSystem }

func invoke(uintptr, []uintptr) uintptr { panic(errSystem) }
func allocate(int) ([]byte, error)      { return nil, errSystem }
func free([]byte)                       {}
func pollable(int32) (*os.File, error)  { return nil, errSystem }
func lockLimit() (uint64, bool)         { return 0, false }
