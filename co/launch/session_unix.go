//go:build unix

package launch

import "syscall"

// ownSession gives a process a group to end with, and leaves Ctrl-C to the launcher.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
