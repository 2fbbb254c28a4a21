// Package udp is one member's socket in a multicast group. It moves datagrams in
// batches, with segmentation offload on Linux, and promises nothing about delivery.
package udp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/poll"
)

const (
	wantedBuffer = 16 << 20
	maxPacket    = 1 << 16

	// patience is how long a write waits for room before the rest of its batch is lost.
	// Without it, a burst larger than a small send buffer could never leave whole.
	patience = 4 * time.Millisecond
)

// A path moves datagrams: the portable way, or a system's faster one.
type path interface {
	send(batch []byte, size int) error
	receive(each func([]byte)) error
	close() error
}

// A Socket hears one group on one interface, its own datagrams included.
type Socket struct {
	target
	description connection.Description
	buffer      int
	path        path
	exclusive   bool // its port was to be one that nobody has
	close       func() error
}

// Open joins the group d.Host:d.Port on d.Interface, by default the one that the
// route to the group uses. Port 0 takes a free port, which Description reports.
func Open(d connection.Description) (*Socket, error) { return OpenWithin(d, connection.PortRange{}) }

// OpenWithin is Open with a range for that free port.
func OpenWithin(d connection.Description, ports connection.PortRange) (*Socket, error) {
	if d.Port != 0 {
		ports = connection.PortRange{}
	}
	s, err := netif.FreePort(ports.First, ports.Last, func(port int) (*Socket, error) {
		s := &Socket{description: d, exclusive: d.Port == 0}
		s.description.Port = cmp.Or(d.Port, port)
		return s, s.open()
	})
	if err != nil {
		return nil, fmt.Errorf("join %s: %w", d, err)
	}
	return s, nil
}

// Outdated reports whether Open would now use another interface, or one that has changed.
func (s *Socket) Outdated() bool {
	t, err := resolve(s.description)
	return err == nil && (t.ifi.Index != s.ifi.Index || t.payload != s.payload || t.own != s.own)
}

func (s *Socket) open() (err error) {
	if s.target, err = resolve(s.description); err != nil {
		return err
	}
	in, err := listen(s.group, s.ifi, s.exclusive)
	if err != nil {
		return err
	}
	s.description.Port = in.LocalAddr().(*net.UDPAddr).Port
	s.group = netip.AddrPortFrom(s.group.Addr(), uint16(s.description.Port))
	// Sending has a socket of its own, so that it does not wake the receiver's poller.
	out, err := net.ListenUDP(network(s.group.Addr()), s.source())
	if err != nil {
		_ = in.Close()
		return err
	}
	if err = s.configure(in, out); err == nil {
		s.path, err = newPath(in, out, s.group)
	}
	if err != nil {
		_, _ = in.Close(), out.Close()
		return err
	}
	s.close = sync.OnceValue(s.path.close)
	return nil
}

func newPath(in, out *net.UDPConn, group netip.AddrPort) (path, error) {
	if poll.Portable() {
		return newPlain(in, out, group), nil
	}
	return newFastest(in, out, group)
}

func (s *Socket) configure(in, out *net.UDPConn) (err error) {
	if s.buffer, err = tune(in, out, s.target); err != nil {
		return err
	}
	group := &net.UDPAddr{IP: s.group.Addr().AsSlice()}
	if s.group.Addr().Is4() {
		r, w := ipv4.NewPacketConn(in), ipv4.NewPacketConn(out)
		_ = r.SetMulticastLoopback(true) // Windows asks the receiver
		err = errors.Join(r.JoinGroup(s.ifi, group),
			w.SetMulticastInterface(s.ifi), w.SetMulticastTTL(s.ttl), w.SetMulticastLoopback(true))
	} else {
		r, w := ipv6.NewPacketConn(in), ipv6.NewPacketConn(out)
		_ = r.SetMulticastLoopback(true)
		err = errors.Join(r.JoinGroup(s.ifi, group),
			w.SetMulticastInterface(s.ifi), w.SetMulticastHopLimit(s.ttl), w.SetMulticastLoopback(true))
	}
	if err != nil {
		return fmt.Errorf("interface %s: %w", s.ifi.Name, err)
	}
	return nil
}

// MaxDatagram is the largest payload that travels without being fragmented.
func (s *Socket) MaxDatagram() int { return s.payload }

// Buffer is the receive buffer that the kernel granted, in the unit of its limit
// (net.core.rmem_max on Linux, which keeps as much again for its own overhead).
func (s *Socket) Buffer() int { return s.buffer }

// Loopback reports whether the group is on the loopback interface.
func (s *Socket) Loopback() bool { return isLoopback(s.ifi) }

// Description is what Open was given, with the port that was bound.
func (s *Socket) Description() connection.Description { return s.description }

// Send cuts batch into datagrams of size bytes, of which the last may be shorter, and
// sends them to the group. A full queue or a link that is down loses them without an
// error. Send is safe for concurrent use.
func (s *Socket) Send(batch []byte, size int) error {
	if len(batch) == 0 {
		return nil
	}
	if size = min(size, len(batch)); size < 1 || size > s.payload {
		return fmt.Errorf("send to %s: a datagram holds 1 to %d bytes, not %d", s.description, s.payload, size)
	}
	err := s.path.send(batch, size)
	if errors.Is(err, net.ErrClosed) || errno.Is(err, syscall.EMSGSIZE) {
		return fmt.Errorf("send to %s: %w", s.description, err)
	}
	// Systems have many names for a link, address, route or filter that may be well again soon.
	return nil
}

// Receive waits for one batch of datagrams, and calls each for them in order. A datagram
// is valid during that call, which may overwrite it. Only one Receive may run at a time.
func (s *Socket) Receive(each func(datagram []byte)) error {
	if err := s.path.receive(each); err != nil {
		return fmt.Errorf("receive from %s: %w", s.description, err)
	}
	return nil
}

// Close leaves the group. Send and Receive then fail with net.ErrClosed.
func (s *Socket) Close() error { return s.close() }

func control(conn *net.UDPConn, f func(fd uintptr) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(fd) }); closed != nil {
		return closed
	}
	return err
}
