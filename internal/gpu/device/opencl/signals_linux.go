//go:build amd64 || arm64

package opencl

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uint64 }

const (
	ignored = 1          // SIG_IGN
	onStack = 0x08000000 // SA_ONSTACK
)

// signalsMu keeps one call from saving the handlers that the driver installed in another.
var signalsMu sync.Mutex

// sigaction fails only for numbers that are not passed to it.
func sigaction(signal unix.Signal, set, old *action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), unsafe.Sizeof(action{}.mask), 0, 0)
}

func actions() (all [32]action) {
	for signal := 1; signal < len(all); signal++ {
		sigaction(unix.Signal(signal), nil, &all[signal])
	}
	return all
}

// keepSignals makes a call that may replace Go's signal handlers, as PoCL and its LLVM do, and puts
// them back. With starting set, the driver keeps SIGFPE: Go tests its divisors and has no use for it,
// while PoCL needs it to survive a kernel that divides by zero.
func keepSignals(starting bool, call func()) {
	signalsMu.Lock()
	defer signalsMu.Unlock()
	before := actions()
	call()
	for i, now := range actions() {
		switch signal := unix.Signal(i); {
		case now == before[i]:
		case signal == unix.SIGFPE && starting:
			now.flags |= onStack
			sigaction(signal, &now, nil)
		case before[i].handler != now.handler && (now.handler == ignored || now.handler == before[unix.SIGURG].handler):
			// The program called signal.Ignore or signal.Notify meanwhile.
		default:
			sigaction(signal, &before[i], nil)
		}
	}
}
