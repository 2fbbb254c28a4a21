//go:build unix && !aix && !solaris

package connection

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// lockDirectory takes an advisory lock on dir, and returns what releases it. It does
// without where the file system has none, or another program holds it for a second.
func lockDirectory(ctx context.Context, dir string) (unlock func()) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	fd := int(f.Fd())
	for end := time.Now().Add(time.Second); ctx.Err() == nil && time.Now().Before(end); {
		if err := syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return func() { _ = f.Close() }
}
