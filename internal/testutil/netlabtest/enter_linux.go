package netlabtest

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// enter locks the goroutine to its thread, and moves the thread to a namespace until leave.
func enter(name string) (leave func() error, err error) {
	there, err := os.Open("/run/netns/" + name)
	if err != nil {
		return nil, err
	}
	defer there.Close()
	runtime.LockOSThread()
	here, err := os.Open("/proc/thread-self/ns/net")
	if err == nil {
		if err = unix.Setns(int(there.Fd()), unix.CLONE_NEWNET); err != nil {
			_ = here.Close()
		}
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return func() error {
		defer here.Close()
		if err := unix.Setns(int(here.Fd()), unix.CLONE_NEWNET); err != nil {
			return err // the thread stays locked, and ends with its goroutine
		}
		runtime.UnlockOSThread()
		return nil
	}, nil
}
