package shm

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/transport/poll"
)

// Available reports whether this system has the transport.
const Available = true

const (
	magic            = "CoShm1"
	minRing, maxRing = 4 << 10, 16 << 20
)

// Offer makes a connection over socket, which it takes over, and does not wait for the other end's Take.
// ring is a power of two. With files, the two can lend each other memory if they run as one user.
func Offer(socket *net.UnixConn, token []byte, ring int, files bool) (_ *Conn, err error) {
	var mine []*net.UnixConn
	var theirs []int
	defer func() {
		closeAll(theirs)
		if err != nil {
			closeSockets(append(mine, socket))
		}
	}()
	fd, err := buffer.SealedFile(headerSize + 2*ring)
	if err != nil {
		return nil, err
	}
	theirs = append(theirs, fd)
	for len(mine) == 0 || len(mine) == 1 && files && sameUser(socket) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, os.NewSyscallError("socketpair", err)
		}
		theirs = append(theirs, pair[1])
		end, err := socketOf(pair[0])
		if err != nil {
			return nil, err
		}
		mine = append(mine, end)
	}
	if _, _, err := socket.WriteMsgUnix(append([]byte(magic), token...), unix.UnixRights(theirs...), nil); err != nil {
		return nil, err
	}
	return newConn(fd, headerSize+2*ring, 0, socket, mine)
}

// errStranger is Take's error for a socket on which no Offer with the token was made.
var errStranger = errors.New("the other end has not offered shared memory")

// Take is the other end of Offer. It takes socket over, and waits up to its deadline.
func Take(socket *net.UnixConn, token []byte) (_ *Conn, err error) {
	var mine []*net.UnixConn
	defer func() {
		if err != nil {
			closeSockets(append(mine, socket))
		}
	}()
	said, rights := make([]byte, len(magic)+len(token)), make([]byte, unix.CmsgSpace(3*4))
	n, rightsSize, _, _, err := socket.ReadMsgUnix(said, rights)
	fds := parseRights(rights[:max(rightsSize, 0)])
	defer func() { closeAll(fds) }()
	if err != nil || len(fds) < 2 || !bytes.HasPrefix(said[:n], []byte(magic)) || subtle.ConstantTimeCompare(said[len(magic):n], token) != 1 {
		return nil, errors.Join(errStranger, err)
	}
	size, err := sizeOf(fds[0])
	if ring := (size - headerSize) / 2; err == nil && (ring < minRing || ring > maxRing || ring&(ring-1) != 0 || size&1 != 0) {
		err = fmt.Errorf("%w: it has sent %d bytes of it", ErrDamaged, size)
	}
	for err == nil && len(fds) > 1 {
		var end *net.UnixConn
		if end, err = socketOf(fds[1]); err == nil {
			mine = append(mine, end)
		}
		fds = append(fds[:1], fds[2:]...)
	}
	if err == nil && len(mine) > 1 && !sameUser(socket) {
		err = fmt.Errorf("%w: another user offers to lend memory", ErrDamaged)
	}
	if err != nil {
		return nil, err
	}
	return newConn(fds[0], int(size), 1, socket, mine)
}

func newConn(fd, size, side int, socket *net.UnixConn, more []*net.UnixConn) (*Conn, error) {
	memory, err := mapFile(fd, size, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	c := &Conn{memory: memory, data: poll.Adopt(socket), room: more[0], polled: func() bool { return false }}
	if len(more) > 1 {
		c.files = more[1]
	}
	if s, ok := c.data.(*poll.Socket); ok {
		c.polled = s.Polled
	}
	c.out.init(memory, side)
	c.in.init(memory, 1-side)
	runtime.AddCleanup(c, unmap, memory)
	return c, c.SetDeadline(time.Time{})
}

// socketOf takes fd over.
func socketOf(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	c, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if socket, ok := c.(*net.UnixConn); ok {
		return socket, nil
	}
	return nil, errors.Join(fmt.Errorf("%w: it has sent another kind of socket", ErrDamaged), c.Close())
}

func parseRights(b []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(b) // the kernel wrote them
	for _, m := range messages {
		more, _ := unix.ParseUnixRights(&m)
		fds = append(fds, more...)
	}
	return fds
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

func closeSockets(sockets []*net.UnixConn) {
	for _, s := range sockets {
		_ = s.Close()
	}
}

func sameUser(socket *net.UnixConn) bool {
	return control(socket, func(fd int) error {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && int(peer.Uid) != os.Geteuid() {
			err = unix.EPERM
		}
		return err
	}) == nil
}

// PeerProcess is the id of the process at the other end of a unix connection that a poller could read, or 0.
func PeerProcess(c net.Conn) (pid int) {
	if socket := poll.SocketUnder(c); socket != nil {
		_ = socket.WithDescriptor(func(fd int) error {
			peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
			if err == nil {
				pid = int(peer.Pid)
			}
			return err
		})
	}
	return pid
}
