//go:build !linux

package harness

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

// Freeze is a signal on Linux only.
var Freeze os.Signal

// Roles still end with their standard input.
func dieWithParent(*exec.Cmd) {}

// CPU returns the user and system time that this process has used.
func CPU() (time.Duration, error) {
	return 0, errors.New("CPU time is measured on Linux only")
}
