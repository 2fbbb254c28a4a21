package doctor

import (
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// bufferLimit is the most that an ordinary user's socket gets, and the command that raises it.
func bufferLimit() (limit int64, command string, err error) {
	command = fmt.Sprintf("sysctl -w net.core.rmem_max=%d net.core.wmem_max=%[1]d", wantedBuffer)
	limit = math.MaxInt64
	for _, name := range []string{"rmem_max", "wmem_max"} {
		text, err := os.ReadFile("/proc/sys/net/core/" + name)
		if err != nil {
			return 0, command, err
		}
		n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err != nil {
			return 0, command, err
		}
		limit = min(limit, n)
	}
	return limit, command, nil
}

func lockedLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // it fails only for a bad argument
	return limit.Cur
}

func mayUse(file string) error { return unix.Access(file, unix.R_OK|unix.W_OK) }

// segmentSize is 0 if it is unknown.
func segmentSize(conn *net.TCPConn) (size int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { size, _ = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG) })
	}
	return size
}
