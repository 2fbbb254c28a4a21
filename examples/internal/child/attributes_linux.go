package child

import "syscall"

// attributes has the kernel end a child with its parent, even a child that
// is frozen and cannot watch its standard input.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
