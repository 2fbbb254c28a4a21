//go:build (amd64 || arm64) && !android

package verbs

import (
	"fmt"
	"os"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

func bindLibrary(name string, symbols map[string]*uintptr) error {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	for symbol, address := range symbols {
		if err == nil {
			*address, err = purego.Dlsym(handle, symbol)
		}
	}
	if err != nil {
		return Unsupported(fmt.Sprintf("cannot load the RDMA library %s (%v): install rdma-core"+
			" (on Debian and Ubuntu: librdmacm1 and ibverbs-providers)", name, err))
	}
	return nil
}

func invoke(fn uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, args...)
	return result
}

func allocate(size int) ([]byte, error) {
	p, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return p, os.NewSyscallError("mmap", err)
}

func free(p []byte) { _ = unix.Munmap(p) }

// pollable returns a copy of fd, which C owns, for Go's poller. Both become non-blocking.
func pollable(fd int32) (*os.File, error) {
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	return os.NewFile(uintptr(dup), "rdma events"), nil
}

func lockLimit() (bytes uint64, limited bool) {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	return limit.Cur, err == nil && limit.Cur != unix.RLIM_INFINITY
}
