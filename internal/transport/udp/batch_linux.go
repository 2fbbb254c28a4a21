package udp

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxSegments = 64                     // of one offloaded send, on every kernel that has it
	maxOffload  = maxPacket - 1 - 40 - 8 // bytes of one
	slots       = 32                     // packets of one receive
)

// These mirror the kernel's structures. Package ipv4's batches allocate for each call.
type (
	mmsghdr struct {
		unix.Msghdr
		n uint32
	}
	segmentSize struct { // UDP_SEGMENT
		unix.Cmsghdr
		size uint16
	}
	mergedSize struct { // UDP_GRO
		unix.Cmsghdr
		size int32
	}
)

// batched is Linux's path: many datagrams for each call.
type batched struct {
	to      unix.RawSockaddrInet6 // or an IPv4 address, which is shorter
	toLen   uint32
	offload atomic.Bool

	mu  sync.RWMutex // held to read while out is in use
	out int          // blocking, and outside Go's poller; -1 once closed

	// Only receive uses these.
	in       *net.UDPConn
	raw      syscall.RawConn
	try      func(fd uintptr) bool
	received int
	errno    unix.Errno
	headers  [slots]mmsghdr
	vectors  [slots]unix.Iovec
	merged   [slots]mergedSize
	buf      []byte
}

func newFastest(in, out *net.UDPConn, group netip.AddrPort) (_ path, err error) {
	b := &batched{in: in, buf: make([]byte, slots*maxPacket)}
	if b.raw, err = in.SyscallConn(); err != nil {
		return nil, err
	}
	if b.out, err = detach(out); err != nil {
		return nil, err
	}
	// Kernels before 5.0 lack one or both, and work without.
	_ = control(in, func(fd uintptr) error { return unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) })
	b.offload.Store(unix.SetsockoptInt(b.out, unix.SOL_UDP, unix.UDP_SEGMENT, 0) == nil)

	port := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, group.Port()))
	b.to = unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: port, Addr: group.Addr().As16()}
	b.toLen = unix.SizeofSockaddrInet6
	if group.Addr().Is4() {
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(&b.to)) = unix.RawSockaddrInet4{Family: unix.AF_INET, Port: port, Addr: group.Addr().As4()}
		b.toLen = unix.SizeofSockaddrInet4
	}
	for i := range slots {
		b.vectors[i] = vector(b.buf[i*maxPacket:][:maxPacket])
		b.headers[i].Msghdr = unix.Msghdr{Iov: &b.vectors[i], Iovlen: 1, Control: (*byte)(unsafe.Pointer(&b.merged[i]))}
		b.headers[i].SetControllen(int(unsafe.Sizeof(mergedSize{})))
	}
	b.try = b.tryReceive
	return b, nil
}

// detach takes a socket out of Go's poller, which each datagram sent would wake.
func detach(conn *net.UDPConn) (fd int, err error) {
	err = control(conn, func(old uintptr) (err error) {
		fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0)
		return os.NewSyscallError("fcntl", err)
	})
	if err != nil {
		return 0, err
	}
	timeout := unix.NsecToTimeval(int64(patience))
	err = errors.Join(conn.Close(), unix.SetNonblock(fd, false),
		unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout))
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

func vector(p []byte) unix.Iovec {
	v := unix.Iovec{Base: unsafe.SliceData(p)}
	v.SetLen(len(p))
	return v
}

func (b *batched) send(batch []byte, size int) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.out < 0 {
		return net.ErrClosed
	}
	for len(batch) > 0 {
		var n int
		var errno unix.Errno
		if len(batch) <= size || b.offload.Load() {
			n, errno = b.sendOffloaded(batch, size)
			// EIO is a device that cannot checksum. EINVAL is that on some kernels and an MTU
			// that has shrunk on others, which only the plain call reports as such.
			if errno == unix.EIO || errno == unix.EINVAL {
				if n, errno = b.sendEach(batch, size); errno == 0 {
					b.offload.Store(false)
				}
			}
		} else {
			n, errno = b.sendEach(batch, size)
		}
		if errno != 0 && errno != unix.EINTR {
			return errno
		}
		batch = batch[n:]
	}
	return nil
}

// sendOffloaded sends the head of batch as one packet, which the kernel or the device cuts up.
func (b *batched) sendOffloaded(batch []byte, size int) (int, unix.Errno) {
	n := min(len(batch), size*max(1, min(maxSegments, maxOffload/size)))
	v := vector(batch[:n])
	header := unix.Msghdr{Name: (*byte)(unsafe.Pointer(&b.to)), Namelen: b.toLen, Iov: &v, Iovlen: 1}
	cut := segmentSize{unix.Cmsghdr{Level: unix.SOL_UDP, Type: unix.UDP_SEGMENT}, uint16(size)}
	if n > size {
		cut.SetLen(unix.CmsgLen(2))
		header.Control = (*byte)(unsafe.Pointer(&cut))
		header.SetControllen(int(unsafe.Sizeof(cut)))
	}
	if _, _, errno := unix.Syscall(unix.SYS_SENDMSG, uintptr(b.out), uintptr(unsafe.Pointer(&header)), 0); errno != 0 {
		return 0, errno
	}
	return n, 0
}

// sendEach sends the head of batch as separate packets, in one call.
func (b *batched) sendEach(batch []byte, size int) (int, unix.Errno) {
	var vectors [maxSegments]unix.Iovec
	var headers [maxSegments]mmsghdr
	count := min(maxSegments, (len(batch)+size-1)/size)
	for i := range count {
		vectors[i] = vector(batch[i*size : min((i+1)*size, len(batch))])
		headers[i].Msghdr = unix.Msghdr{Name: (*byte)(unsafe.Pointer(&b.to)), Namelen: b.toLen, Iov: &vectors[i], Iovlen: 1}
	}
	sent, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(b.out), uintptr(unsafe.Pointer(&headers)), uintptr(count), 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return min(int(sent)*size, len(batch)), 0
}

func (b *batched) tryReceive(fd uintptr) (done bool) {
	// It never blocks. Told of it, the scheduler would hand this thread's work to another, which costs a fifth of the rate.
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&b.headers)), slots, 0, 0, 0)
	b.received, b.errno = int(n), errno
	return errno != unix.EAGAIN
}

func (b *batched) receive(each func([]byte)) error {
	if err := b.raw.Read(b.try); err != nil {
		return err
	}
	if b.errno != 0 {
		return os.NewSyscallError("recvmmsg", b.errno)
	}
	for i := range b.received {
		header, merged := &b.headers[i], &b.merged[i]
		packet := b.buf[i*maxPacket:][:header.n]
		size := len(packet)
		if header.Controllen > 0 && merged.Level == unix.SOL_UDP && merged.Type == unix.UDP_GRO && merged.size > 0 {
			size = int(merged.size)
		}
		header.SetControllen(int(unsafe.Sizeof(*merged)))
		for len(packet) > size {
			each(packet[:size:size])
			packet = packet[size:]
		}
		each(packet[:len(packet):len(packet)])
	}
	return nil
}

func (b *batched) close() error {
	b.mu.Lock()
	err := unix.Close(b.out)
	b.out = -1
	b.mu.Unlock()
	return errors.Join(err, b.in.Close())
}
