package quic

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/internal/errno"
)

// A port is a listener's socket, which stays while an accepted connection uses it. As with TCP,
// a new listener may have the address meanwhile, and so it takes the socket over.
type port struct {
	socket    *net.UDPConn
	transport *quicgo.Transport
	listener  atomic.Pointer[Listener] // the newest
	users     users                    // the open listener, and all sessions
	freed     chan struct{}
}

// vacant holds the ports whose listener has closed, by their address.
var vacant sync.Map

// openPort returns a port with one use for the caller.
func openPort(ctx context.Context, config *net.ListenConfig, address string) (*port, error) {
	socket, err := config.ListenPacket(ctx, "udp", address)
	if errno.Is(err, syscall.EADDRINUSE) {
		if p := takeVacant(address); p != nil {
			return p, nil
		}
		socket, err = config.ListenPacket(ctx, "udp", address) // it may have been freed just now
	}
	if err != nil {
		return nil, err
	}
	p := &port{socket: socket.(*net.UDPConn), freed: make(chan struct{})}
	p.transport = newTransport(p.socket, func(t *quicgo.Transport) {
		t.ConnContext = func(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
			return p.listener.Load().begin(ctx, client)
		}
		t.VerifySourceAddress = func(net.Addr) bool { return p.listener.Load().pending.Load() >= retryFrom }
	})
	return p, nil
}

func takeVacant(address string) *port {
	at, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil
	}
	found, ok := vacant.LoadAndDelete(portKey(at))
	if !ok {
		return nil
	}
	p := found.(*port)
	if !p.users.add() {
		<-p.freed
		return nil
	}
	p.listener.Load().stopRefusing()
	return p
}

// portKey is the same for all forms of the wildcard.
func portKey(a *net.UDPAddr) netip.AddrPort {
	ip := a.AddrPort().Addr().Unmap()
	if ip.IsUnspecified() {
		ip = netip.Addr{}
	}
	return netip.AddrPortFrom(ip, uint16(a.Port))
}

func (p *port) address() *net.UDPAddr { return p.socket.LocalAddr().(*net.UDPAddr) }

// vacate ends the listener's use.
func (p *port) vacate() {
	vacant.Store(portKey(p.address()), p)
	p.release()
}

func (p *port) release() {
	if p.users.remove() {
		p.listener.Load().stopRefusing()
		_ = p.transport.Close()
		_ = p.socket.Close()
		vacant.CompareAndDelete(portKey(p.address()), p)
		close(p.freed)
	}
}
