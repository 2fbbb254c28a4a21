package rdma

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

func init() {
	roles["limited"] = func(address string) error {
		if os.Getuid() == 0 { // whom the limit does not bind
			if err := syscall.Setuid(65534); err != nil {
				return err
			}
			// Now each thread has credentials of its own, and the kernel lets none use another's device.
			return syscall.Exec("/proc/self/exe", os.Args, os.Environ())
		}
		err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 256 << 10, Max: 256 << 10})
		if err != nil {
			return err
		}
		dial := dialling(connection.Connection.Close)
		err = dial(address + "?ring=192KiB") // the second region is refused
		if text := fmt.Sprint(err); errors.Is(err, errors.ErrUnsupported) ||
			!strings.Contains(text, "locked-memory limit is 256 KiB") || !strings.Contains(text, "ulimit -l") {
			return fmt.Errorf("over the limit, Dial returned %s", text)
		}
		return dial(address + "?ring=64KiB") // which fits only if the first was freed
	}
}

func TestLockedMemoryLimit(t *testing.T) {
	_, wait := start(t, "limited", listen(t, onDevice(t, "")).Description().String())
	must(t, wait())
}

// Close gives up on a frozen peer and says so, but the bytes still arrive when it thaws.
func TestCloseWithFrozenPeer(t *testing.T) {
	l := listen(t, onDevice(t, "?depth=2"))
	peer, wait := start(t, "receive", l.Description().String())
	c := accept(t, l)
	_, err := c.Read(make([]byte, 1))
	must(t, errors.Join(err, peer.Signal(syscall.SIGSTOP)))
	must(t, unix.Waitid(unix.P_PID, peer.Pid, new(unix.Siginfo), unix.WSTOPPED, nil))

	for p := conntest.Pattern(9, 100_000); len(p) > 0; p = p[1000:] { // far more writes than credits
		_, err := c.Write(p[:1000])
		must(t, err)
	}
	wantError(t, c.Close(), os.ErrDeadlineExceeded, "not yet confirmed")
	must(t, peer.Signal(syscall.SIGCONT))
	must(t, wait())
}
