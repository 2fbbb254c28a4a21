package shm

import (
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// CarriesFiles reports whether the methods below work. The two ends then run as one user. So each
// can rely on the other not to change memory that it has lent, as it could just as well kill it.
func (c *Conn) CarriesFiles() bool { return c.files != nil }

// SendFile passes a descriptor, and never blocks. The caller then tells the peer to take it.
func (c *Conn) SendFile(file int) error {
	return control(c.files, func(fd int) error {
		return os.NewSyscallError("sendmsg", unix.Sendmsg(fd, []byte{0}, unix.UnixRights(file), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL))
	})
}

// TakeFile takes the next descriptor that was sent, and never blocks. If wanted, it returns
// a private view of that memory, which shows the sender's bytes except in pages that are written here.
func (c *Conn) TakeFile(wanted bool) (view []byte, err error) {
	var fds []int
	defer func() { closeAll(fds) }()
	err = control(c.files, func(fd int) error {
		rights := make([]byte, unix.CmsgSpace(4))
		_, n, _, _, err := unix.Recvmsg(fd, make([]byte, 1), rights, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		fds = parseRights(rights[:max(n, 0)])
		return os.NewSyscallError("recvmsg", err)
	})
	if err != nil || !wanted {
		return nil, err
	}
	if len(fds) == 0 {
		return nil, errors.New("no descriptor is free")
	}
	size, err := sizeOf(fds[0])
	if err != nil || size > math.MaxInt {
		return nil, errors.Join(err, fmt.Errorf("cannot map %d bytes", size))
	}
	return mapFile(fds[0], int(size), unix.MAP_PRIVATE|unix.MAP_NORESERVE)
}

// Forget undoes what was written to whole pages of a view.
func Forget(pages []byte) error { return unix.Madvise(pages, unix.MADV_DONTNEED) }

// Unmap ends a view.
func Unmap(view []byte) { unmap(view) }
