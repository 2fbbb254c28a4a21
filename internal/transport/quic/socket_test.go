package quic

import (
	"net"
	"testing"
)

// Whether quic-go would warn depends on the host, so this checks that it gets no chance to.
func TestQuicGoTakesTheQuietSocket(t *testing.T) {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	transport := newTransport(socket, nil)
	defer transport.Close()
	if quiet, ok := transport.Conn.(*quietSocket); !ok || !quiet.sized.Load() {
		t.Errorf("quic-go runs on a %T: it no longer starts in the order that quietSocket expects", transport.Conn)
	}
}
