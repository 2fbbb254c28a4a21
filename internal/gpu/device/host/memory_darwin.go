package host

import "golang.org/x/sys/unix"

// systemMemory is the machine's memory. Zero means unknown.
func systemMemory() int64 {
	memory, _ := unix.SysctlUint64("hw.memsize")
	return int64(memory)
}
