package shm

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/encoding/buffer"
)

// sizeOf checks memory that a peer has made.
func sizeOf(fd int) (int64, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	sealed, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err = errors.Join(err, unix.Fstat(fd, &file), unix.Fstatfs(fd, &system)); err != nil || sealed&buffer.Seals != buffer.Seals || system.Type != unix.TMPFS_MAGIC {
		return 0, fmt.Errorf("%w: it has sent a file that is not sealed memory", ErrDamaged)
	}
	return file.Size, nil
}

func mapFile(fd, size, flags int) ([]byte, error) {
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
	return memory, os.NewSyscallError("mmap", err)
}

func unmap(memory []byte) { _ = unix.Munmap(memory) } // it fails only for an address that is not mapped

// detach frees shared memory at once, and leaves blank pages for the calls that are still using it.
// So those need no lock. The addresses go with the Conn.
func detach(memory []byte) {
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&memory[0]), uintptr(len(memory)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}
