package lease

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const openFlags = 0

// DefaultDir is the same for all users, which the temporary directory is not.
func DefaultDir() Dir {
	return Dir(filepath.Join(cmp.Or(os.Getenv("ProgramData"), os.TempDir()), "collage-leases"))
}

func unguarded(os.FileInfo) bool { return false }
func linked(os.FileInfo) bool    { return false }

func lockAs(f *os.File, flags uint32, s span) (bool, error) {
	at := &windows.Overlapped{Offset: uint32(locksAt + s.start)}
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, uint32(s.count), 0, at)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func lock(f *os.File, s span, shared bool) (bool, error) {
	if shared {
		return lockAs(f, 0, s)
	}
	return lockAs(f, windows.LOCKFILE_EXCLUSIVE_LOCK, s)
}

func unlock(f *os.File, s span) {
	at := &windows.Overlapped{Offset: uint32(locksAt + s.start)}
	_ = windows.UnlockFileEx(windows.Handle(f.Fd()), 0, uint32(s.count), 0, at) // closing the file follows
}

// heldIn lists the parts of s with exclusive locks, in order. Windows can't be asked, so it tries shared locks on halves.
func heldIn(f *os.File, s span, shared bool) ([]span, error) {
	switch free, err := lockAs(f, 0, s); {
	case err != nil:
		return nil, err
	case free:
		unlock(f, s)
		return nil, nil
	case s.count == 1:
		return []span{s}, nil
	}
	half := s.count / 2
	before, err := heldIn(f, span{s.start, half}, shared)
	if err != nil {
		return nil, err
	}
	after, err := heldIn(f, span{s.start + half, s.count - half}, shared)
	return append(before, after...), err
}
