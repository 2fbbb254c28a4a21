package buffer

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// sharedRegion returns nil if there is none to be had.
func sharedRegion(n int) *region {
	if files.Add(1) > maxFiles {
		files.Add(-1)
		return nil
	}
	f := &sharedFile{id: lastFileID.Add(1)}
	size := Headroom + max(n, (n+granule-1)/granule*granule)
	var err error
	if f.descriptor, err = unix.MemfdCreate("collage", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		files.Add(-1)
		return nil
	}
	if err = unix.Ftruncate(f.descriptor, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(f.descriptor), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		f.mapping, err = unix.Mmap(f.descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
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
