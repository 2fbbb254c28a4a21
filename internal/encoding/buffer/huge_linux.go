package buffer

import "syscall"

// adviseHuge cuts the page faults of a fresh buffer 512-fold where the kernel allows it.
func adviseHuge(mem []byte) { _ = syscall.Madvise(mem, syscall.MADV_HUGEPAGE) }
