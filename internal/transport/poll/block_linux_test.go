package poll_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/transport/poll"
)

const overflow = 16 << 20 // more than the kernel buffers

// start runs a Read or Write in the background.
func start(call func([]byte) (int, error), p []byte) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := call(p)
		done <- err
	}()
	return done
}

// startWrite returns once a Write that has to block is under way. The peer has taken its first byte.
func startWrite(t *testing.T, c, peer net.Conn, p []byte) <-chan error {
	t.Helper()
	done := start(c.Write, p)
	_, err := peer.Read(make([]byte, 1))
	must(t, err)
	return done
}

func TestBlockingNeedsNoDescriptor(t *testing.T) {
	if os.Getenv("POLL_TEST_CHILD") == "" { // the limit is the whole process's
		proctest.StartEnv(t, []string{"POLL_TEST_CHILD=1"}, "-test.run=^"+t.Name()+"$").Succeeds()
		return
	}
	p := nativePoller(t)
	peer, c := pair(t)
	latePeer, late := connect(t)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	if _, err := os.Open(os.DevNull); !errors.Is(err, syscall.EMFILE) {
		t.Fatalf("opening a file gave %v", err)
	}

	want, got := conntest.Pattern(3, overflow), make([]byte, overflow)
	transfer := func(from, to net.Conn) {
		t.Helper()
		sent := start(from.Write, want)
		_, err := io.ReadFull(to, got)
		if must(t, errors.Join(err, <-sent)); !bytes.Equal(got, want) {
			t.Fatal("the bytes differ")
		}
	}
	for _, ends := range [][2]net.Conn{{c, peer}, {poll.Adopt(late), latePeer}} {
		c, peer := ends[0], ends[1]
		transfer(c, peer)
		transfer(peer, c)
		s, source := add(t, p, c, 10)
		transfer(c, peer)
		write(t, peer, []byte("x"))
		s.await(t, []byte("x"), nil)
		source.Remove()
		transfer(peer, c)
	}
}

func TestABlockedWriteSurvivesBeingPolled(t *testing.T) {
	p := nativePoller(t)
	peer, c := pair(t)
	sent := startWrite(t, c, peer, make([]byte, overflow))
	add(t, p, c, 10)
	_, err := io.CopyN(io.Discard, peer, overflow-1)
	must(t, errors.Join(err, <-sent))
}

func TestBlockedCallsEndOutsideGosPoller(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(c net.Conn) error
		want error
	}{
		"close":           {net.Conn.Close, net.ErrClosed},
		"a past deadline": {func(c net.Conn) error { return c.SetDeadline(time.Unix(1, 0)) }, os.ErrDeadlineExceeded},
		"a near deadline": {func(c net.Conn) error { return c.SetDeadline(time.Now().Add(time.Millisecond)) }, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			p := nativePoller(t)
			peer, conn := pair(t)
			add(t, p, conn, 10)
			must(t, p.Close()) // the socket outlives it
			received := start(conn.Read, make([]byte, 1))
			sent := startWrite(t, conn, peer, make([]byte, 4*overflow))
			must(t, c.end(conn))
			if read, wrote := <-received, <-sent; !errors.Is(read, c.want) || !errors.Is(wrote, c.want) {
				t.Errorf("Read gave %v, and Write %v", read, wrote)
			}
		})
	}
}

// Each epoll instance that holds a socket may wake a thread for its packets.
func TestAPolledSocketIsInOneEpollOnly(t *testing.T) {
	p := nativePoller(t)
	peer, c := pair(t)
	s, _ := add(t, p, c, 10)
	sent := startWrite(t, c, peer, make([]byte, overflow))
	_, err := io.CopyN(io.Discard, peer, overflow-1)
	must(t, errors.Join(err, <-sent))
	write(t, peer, []byte("x"))
	s.await(t, []byte("x"), nil)

	var stat syscall.Stat_t
	must(t, c.(poll.Pollable).WithDescriptor(func(fd int) error { return syscall.Fstat(fd, &stat) }))
	files, err := filepath.Glob("/proc/self/fdinfo/*")
	must(t, err)
	holders := 0
	for _, file := range files {
		info, _ := os.ReadFile(file) // the listing's own descriptor is gone
		holders += bytes.Count(info, fmt.Appendf(nil, " ino:%x ", stat.Ino))
	}
	if holders == 0 {
		t.Skip("this kernel does not list what an epoll instance holds")
	}
	if holders > 1 {
		t.Errorf("%d epoll instances hold the socket", holders)
	}
}
