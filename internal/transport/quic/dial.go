package quic

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/collage/collage/internal/transport/secure"
)

const probePeriod = 250 * time.Millisecond

// Dial returns the first stream of a new connection, once the listener has admitted it.
func Dial(ctx context.Context, to netip.AddrPort, config *tls.Config, idle time.Duration) (*Stream, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, secure.HandshakeTimeout, errNoAnswer)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	probe, err := avoiding(to.Port(), func() (*net.UDPConn, error) { return net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to)) })
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	go func() { fail(awaitRefusal(probe)) }()

	local := *probe.LocalAddr().(*net.UDPAddr) // not the wildcard, which would be open to other hosts
	local.Port = 0
	socket, err := avoiding(to.Port(), func() (*net.UDPConn, error) { return net.ListenUDP("udp", &local) })
	if err != nil {
		return nil, err
	}
	transport := newTransport(socket, nil)
	free := func() {
		_ = transport.Close()
		_ = socket.Close()
	}
	settings := Settings(idle)
	settings.MaxIncomingStreams = -1
	conn, err := transport.Dial(ctx, probe.RemoteAddr(), config, settings)
	if err != nil {
		free()
		return nil, openError(err, !secure.IsAnonymous(config))
	}
	session := newSession(conn, free)
	defer session.release()
	s, err := session.open(ctx)
	if err != nil && conn.Context().Err() != nil {
		err = context.Cause(conn.Context()) // such as a refused certificate
	}
	return s, openError(err, !secure.IsAnonymous(config))
}

// avoiding opens a socket on any port but one. The system may pick the very port that is dialled, if nobody
// listens there yet. The dialler would then talk to itself, and keep the listener from starting.
func avoiding(port uint16, open func() (*net.UDPConn, error)) (*net.UDPConn, error) {
	socket, err := open()
	if err != nil || socket.LocalAddr().(*net.UDPAddr).Port != int(port) {
		return socket, err
	}
	defer socket.Close()
	return open()
}

// awaitRefusal sends bytes that QUIC ignores, until probe is closed or the system reports
// that nobody listens. Only a connected socket hears that, and QUIC's own is not
// connected, as any later ICMP message could then end it.
func awaitRefusal(probe *net.UDPConn) error {
	for {
		_ = probe.SetReadDeadline(time.Now().Add(probePeriod))
		_, err := probe.Write([]byte{0x40}) // too short for a packet
		for answer := make([]byte, 2048); err == nil; {
			_, err = probe.Read(answer)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}
