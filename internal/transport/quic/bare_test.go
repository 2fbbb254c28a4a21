package quic_test

import (
	"net"
	"testing"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/secure"
)

// connectWithoutStreams makes n connections that go no further than the handshake.
func connectWithoutStreams(t *testing.T, d connection.Description, n int) (conns []*quicgo.Conn) {
	t.Helper()
	ip := net.ParseIP(d.Host)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip})
	must(t, err)
	transport := &quicgo.Transport{Conn: unsized{socket}}
	t.Cleanup(func() {
		_ = transport.Close()
		_ = socket.Close()
	})
	config, err := secure.Anonymous()
	must(t, err)
	for range n {
		c, err := transport.Dial(bounded(t), &net.UDPAddr{IP: ip, Port: d.Port}, config, nil)
		must(t, err)
		conns = append(conns, c)
	}
	return conns
}

// unsized gives quic-go no cause for a warning.
type unsized struct{ net.PacketConn }

func (unsized) SetReadBuffer(int) error  { return nil }
func (unsized) SetWriteBuffer(int) error { return nil }
