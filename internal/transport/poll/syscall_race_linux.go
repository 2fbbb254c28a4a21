//go:build race

package poll

import "syscall"

// These calls tell the race detector that a write happens before the read of it,
// so that a barrier between nodes in one process counts as synchronisation.

func read(fd int, p []byte) (int, error)  { return syscall.Read(fd, p) }
func write(fd int, p []byte) (int, error) { return syscall.Write(fd, p) }
