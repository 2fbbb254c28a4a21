package shm

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seals keep a file's size, so that no page of a mapping can vanish, which would be a fatal signal.
const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// create returns the descriptor of new memory.
func create(size int) (int, error) {
	fd, err := unix.MemfdCreate("collage", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// sizeOf checks memory that a peer has made.
func sizeOf(fd int) (int64, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	sealed, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err = errors.Join(err, unix.Fstat(fd, &file), unix.Fstatfs(fd, &system)); err != nil || sealed&seals != seals || system.Type != unix.TMPFS_MAGIC {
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
