//go:build !unix

package launch

import "syscall"

func ownSession() *syscall.SysProcAttr { return nil }
