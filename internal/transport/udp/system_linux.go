package udp

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Linux turns every IPv6 multicast route through its loopback into a rejection.
const loopbackHasIPv6 = false

// tune returns the size of the receive buffer.
func tune(in, out *net.UDPConn, t target) (buffer int, err error) {
	err = control(in, func(fd uintptr) (err error) {
		grow(int(fd), unix.SO_RCVBUFFORCE, unix.SO_RCVBUF)
		if t.group.Addr().Is4() {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0)
		} else {
			// IPv6 matches a membership by its address alone, whatever the interface.
			err = unix.BindToDevice(int(fd), t.ifi.Name)
			if errors.Is(err, unix.EPERM) { // before Linux 5.7 it takes root
				err = nil
			}
		}
		if err == nil {
			buffer, err = receiveBuffer(fd)
		}
		return err
	})
	if err == nil {
		err = control(out, func(fd uintptr) error {
			grow(int(fd), unix.SO_SNDBUFFORCE, unix.SO_SNDBUF)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 0) // nobody reads it
			if t.group.Addr().Is4() {
				return unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE)
			}
			return unix.SetsockoptInt(int(fd), unix.IPPROTO_IPV6, unix.IPV6_DONTFRAG, 1)
		})
	}
	return buffer / 2, os.NewSyscallError("setsockopt", err) // Linux reports twice what it granted
}

// grow passes the system's limit where the process may, and otherwise takes the limit.
func grow(fd, forced, limited int) {
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, forced, wantedBuffer) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, limited, wantedBuffer)
	}
}

// route asks the kernel as `ip route get` does. A connected socket's source address
// would not tell: a route through loopback borrows another interface's.
func route(group netip.Addr) (*net.Interface, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, routeRequest(group), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	reply := make([]byte, 8<<10)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel answers within the send
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(reply[:n])
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		if m.Header.Type == unix.NLMSG_ERROR && len(m.Data) >= 4 {
			return nil, unix.Errno(-int32(binary.NativeEndian.Uint32(m.Data)))
		}
		attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
		for _, a := range attributes {
			if a.Attr.Type == unix.RTA_OIF && len(a.Value) == 4 {
				return net.InterfaceByIndex(int(binary.NativeEndian.Uint32(a.Value)))
			}
		}
	}
	return nil, unix.ENETUNREACH
}

func routeRequest(group netip.Addr) []byte {
	addr := group.AsSlice()
	head := struct {
		unix.NlMsghdr
		unix.RtMsg
		unix.RtAttr
	}{
		unix.NlMsghdr{Type: unix.RTM_GETROUTE, Flags: unix.NLM_F_REQUEST},
		unix.RtMsg{Family: unix.AF_INET6, Dst_len: uint8(group.BitLen())},
		unix.RtAttr{Type: unix.RTA_DST, Len: uint16(unix.SizeofRtAttr + len(addr))},
	}
	if group.Is4() {
		head.Family = unix.AF_INET
	}
	head.NlMsghdr.Len = uint32(binary.Size(head) + len(addr))
	request, _ := binary.Append(nil, binary.NativeEndian, head) // fails only for a type without a fixed size
	return append(request, addr...)
}
