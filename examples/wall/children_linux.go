package main

import "syscall"

// childAttributes has the kernel end a child with its parent, even a child that
// is frozen and cannot watch its standard input.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
