//go:build unix

package buffer

import "syscall"

// mapMemory reserves addresses; the kernel backs a page only when it is written.
func mapMemory(n int) ([]byte, error) {
	mem, err := syscall.Mmap(-1, 0, n, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err == nil {
		adviseHuge(mem)
	}
	return mem, err
}

func unmapMemory(mem []byte) { _ = syscall.Munmap(mem) }
