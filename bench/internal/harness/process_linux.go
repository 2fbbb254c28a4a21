package harness

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Freeze is the signal that stops a process, and leaves its sockets open.
var Freeze os.Signal = syscall.SIGSTOP

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// CPU returns the user and system time that this process has used.
func CPU() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
