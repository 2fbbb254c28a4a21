package buffer

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Seals keep a file's size, so that no page of a mapping can vanish, which would be a fatal signal.
const Seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// SealedFile returns the descriptor of new memory that can be shared.
func SealedFile(size int) (int, error) {
	fd, err := unix.MemfdCreate("collage", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, Seals)
	}
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// sharedRegion returns nil if there is none to be had.
func sharedRegion(n int) *region {
	if files.Add(1) > maxFiles {
		files.Add(-1)
		return nil
	}
	f := &sharedFile{id: lastFileID.Add(1)}
	size := Headroom + max(n, (n+granule-1)/granule*granule)
	var err error
	if f.descriptor, err = SealedFile(size); err != nil {
		files.Add(-1)
		return nil
	}
	if f.mapping, err = unix.Mmap(f.descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		f.close()
		return nil
	}
	adviseHuge(f.mapping)
	r := &region{mem: f.mapping[Headroom:], file: f}
	r.cleanup = runtime.AddCleanup(r, (*sharedFile).close, f)
	return r
}

func (f *sharedFile) close() {
	if f.mapping != nil {
		_ = unix.Munmap(f.mapping)
	}
	_ = unix.Close(f.descriptor)
	files.Add(-1)
}
