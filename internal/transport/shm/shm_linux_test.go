package shm

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/collage/collage/internal/encoding/buffer"
)

func sockets(t rapid.TB) (a, b *net.UnixConn) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	a, err = socketOf(pair[0])
	b, other := socketOf(pair[1])
	if err != nil || other != nil {
		t.Fatal(err, other)
	}
	return a, b
}

func connect(t rapid.TB) (a, b *Conn) {
	near, far := sockets(t)
	a, err := Offer(near, []byte("token"), minRing, true)
	b, other := Take(far, []byte("token"))
	if err != nil || other != nil {
		t.Fatal(err, other)
	}
	return a, b
}

func TestAnyIndexesEndInBytesOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := connect(t)
		defer a.Close()
		defer b.Close()
		index := rapid.OneOf(rapid.Uint32(), rapid.Uint32Range(0, 3*minRing))
		for range 8 {
			read, written := a.in.own.Load(), a.out.own.Load()
			head, tail := read+index.Draw(t, "ahead"), written-index.Draw(t, "behind")
			b.out.head.Store(head)
			b.in.header.tail.Store(tail)
			b.in.head.Store(index.Draw(t, "what is not the peer's to write"))
			n, err := a.in.read(make([]byte, 2*minRing))
			if damaged := head-read > minRing; damaged != errors.Is(err, ErrDamaged) || !damaged && n != int(head-read) {
				t.Fatalf("with %d bytes claimed, it read %d: %v", head-read, n, err)
			}
			if n, err = a.TryWrite(make([]byte, 2*minRing)); n > 2*minRing || written-tail > minRing && a.out.own.Load()-tail > minRing && !errors.Is(err, ErrDamaged) {
				t.Fatalf("with %d bytes claimed unread, it wrote %d: %v", written-tail, n, err)
			}
		}
	})
}

func TestDamageEndsBlockedCalls(t *testing.T) {
	a, b := connect(t)
	defer a.Close()
	defer b.Close()
	_ = a.SetDeadline(time.Now().Add(20 * time.Second))
	ended := make(chan error)
	go func() { _, err := a.Read(make([]byte, 1)); ended <- err }()
	go func() { _, err := a.Write(make([]byte, 2*minRing)); ended <- err }()
	b.out.head.Store(1 << 31)
	b.in.header.tail.Store(1 << 31)
	wake(b.data)
	wake(b.room)
	for range 2 {
		if err := <-ended; !errors.Is(err, ErrDamaged) {
			t.Error(err)
		}
	}
}

// Its sockets close, and it says nothing in the memory.
func TestAPeerThatDiesLeavesItsBytes(t *testing.T) {
	a, b := connect(t)
	defer a.Close()
	if _, err := b.Write([]byte("last words")); err != nil {
		t.Fatal(err)
	}
	_, _, _ = b.data.Close(), b.room.Close(), b.files.Close()
	if got, err := io.ReadAll(a); string(got) != "last words" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
	if _, err := a.Write(make([]byte, 2*minRing)); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a write that fills the ring gave %v", err)
	}
}

func TestTakeRefusesWhatIsNotSafe(t *testing.T) {
	sealed := func(size int) int { fd, _ := buffer.SealedFile(size); return fd }
	shrinkable, _ := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	_ = unix.Ftruncate(shrinkable, headerSize+2*minRing)
	for _, c := range []struct {
		memory     int
		said, want string
	}{
		{sealed(headerSize + 2*minRing), magic + "other", "has not offered"},
		{shrinkable, magic + "token", "not sealed"},
		{sealed(headerSize), magic + "token", "4096 bytes"},
		{sealed(headerSize + 6*minRing), magic + "token", "28672 bytes"},
		{sealed(headerSize + 2*minRing), magic + "token", "socket"}, // the second descriptor is none
	} {
		near, far := sockets(t)
		if _, _, err := near.WriteMsgUnix([]byte(c.said), unix.UnixRights(c.memory, c.memory), nil); err != nil {
			t.Fatal(err)
		}
		if _, err := Take(far, []byte("token")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		_, _ = near.Close(), unix.Close(c.memory)
	}
}
