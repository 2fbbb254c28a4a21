//go:build linux || darwin

package lease

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const openFlags = unix.O_NOFOLLOW | unix.O_NONBLOCK

// DefaultDir ignores TMPDIR, which differs between users and between a scheduler's jobs.
func DefaultDir() Dir { return "/tmp/collage-leases" }

func unguarded(dir os.FileInfo) bool { return dir.Mode()&0o002 != 0 && dir.Mode()&os.ModeSticky == 0 }

func linked(file os.FileInfo) bool { return file.Sys().(*syscall.Stat_t).Nlink > 1 }

// commands returns F_OFD_GETLK and F_OFD_SETLK. Unlike classic locks these belong to the open
// file, so they also keep two leases of one process apart.
func commands() (get, set int) {
	if runtime.GOOS == "darwin" {
		return 92, 90
	}
	return 36, 37
}

func fcntl(f *os.File, command int, kind int16, s span) (unix.Flock_t, error) {
	l := unix.Flock_t{Type: kind, Start: int64(locksAt + s.start), Len: int64(s.count)}
	err := unix.FcntlFlock(f.Fd(), command, &l)
	return l, err
}

func lockType(shared bool) int16 {
	if shared {
		return unix.F_RDLCK
	}
	return unix.F_WRLCK
}

func lock(f *os.File, s span, shared bool) (bool, error) {
	_, set := commands()
	_, err := fcntl(f, set, lockType(shared), s)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	return err == nil, err
}

func unlock(f *os.File, s span) {
	_, set := commands()
	_, _ = fcntl(f, set, unix.F_UNLCK, s) // closing the file follows
}

// heldIn lists, in order, the parts of s that such a lock could not have. The system tells of any one, not of the first.
func heldIn(f *os.File, s span, shared bool) ([]span, error) {
	if s.count == 0 {
		return nil, nil
	}
	get, _ := commands()
	l, err := fcntl(f, get, lockType(shared), s)
	if err != nil || l.Type == unix.F_UNLCK {
		return nil, err
	}
	start, end := int(max(l.Start-locksAt, int64(s.start))), s.start+s.count
	if l.Len > 0 { // zero is to the end of the file
		end = int(min(l.Start-locksAt+l.Len, int64(end)))
	}
	before, err := heldIn(f, span{s.start, start - s.start}, shared)
	if err != nil {
		return nil, err
	}
	after, err := heldIn(f, span{end, s.start + s.count - end}, shared)
	return slices.Concat(before, []span{{start, end - start}}, after), err
}
