package errno

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestWinsocksNumbersCountOnWindowsAlone(t *testing.T) {
	inUse := []syscall.Errno{syscall.EPIPE, syscall.EADDRINUSE}
	for _, c := range []struct {
		system string
		number syscall.Errno
		want   bool
	}{
		{"windows", 10048, true},
		{"windows", syscall.EADDRINUSE, true}, // as this module makes it
		{"windows", 10061, false},
		{"linux", 10048, false},
		{"linux", syscall.EADDRINUSE, true},
	} {
		err := &net.OpError{Op: "listen", Err: os.NewSyscallError("bind", c.number)}
		if got := isOn(c.system, err, inUse); got != c.want {
			t.Errorf("%d on %s: got %v", c.number, c.system, got)
		}
	}
}

func TestThisSystemsErrorIsRecognised(t *testing.T) {
	var config net.ListenConfig
	l, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err = config.Listen(t.Context(), "tcp", l.Addr().String()); !Is(err, syscall.EADDRINUSE) || Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}
