package udp

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

// plain is the portable path: one call for each datagram.
type plain struct {
	in, out *net.UDPConn
	group   netip.AddrPort
	buf     []byte
}

func newPlain(in, out *net.UDPConn, group netip.AddrPort) *plain {
	return &plain{in: in, out: out, group: group, buf: make([]byte, maxPacket)}
}

func (p *plain) send(batch []byte, size int) error {
	for datagram := range slices.Chunk(batch, size) {
		if err := p.write(datagram); err != nil {
			return err
		}
	}
	return nil
}

func (p *plain) write(datagram []byte) error {
	// A deadline also fails a write that has room, if its goroutine was kept waiting
	// for a core. This one is long enough for that to be rare.
	_ = p.out.SetWriteDeadline(time.Now().Add(25 * patience))
	_, err := p.out.WriteToUDPAddrPort(datagram, p.group)
	return err
}

func (p *plain) receive(each func([]byte)) error {
	n, err := p.in.Read(p.buf)
	if err == nil {
		each(p.buf[:n:n])
	}
	return err
}

func (p *plain) close() error { return errors.Join(p.in.Close(), p.out.Close()) }
