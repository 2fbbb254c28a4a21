package limits

import "syscall"

// capMemory bounds what the process may map for writing: heap, stacks and large buffers.
// RLIMIT_AS would also count the addresses that Go merely reserves.
func capMemory() error {
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap})
}
