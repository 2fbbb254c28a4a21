package address_test

import (
	"strings"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/address"
)

func TestRoutes(t *testing.T) {
	for _, c := range []struct{ what, told, want string }{
		{"by transport", "quic://h:1 tcp://h:1 rdma://h:1 unix:///s pipe://p", "pipe://p unix:///s rdma://h:1 tcp://h:1 quic://h:1"},
		{
			"bandwidth first", "rdma://h:1 tcp://h:1?bandwidth=1Gbit quic://h:1?bandwidth=10Gbit",
			"quic://h:1?bandwidth=10Gbit tcp://h:1?bandwidth=1Gbit rdma://h:1",
		},
		{"equals keep their order", "tcp://c:1 tcp://a:1 tcp://b:1", "tcp://c:1 tcp://a:1 tcp://b:1"},
		{"no groups or unknown transports", "rsp://239.255.0.1:1 warp://h:1 tcp://h:x tcp://h:1", "tcp://h:1"},
		{"no unknown options", "quic://h:1?idle=5&warp=9", "quic://h:1?idle=5"},
		{"no interface beside a host", "tcp://h:1?interface=eth0 tcp://:1?interface=lo", "tcp://h:1 tcp://:1?interface=lo"},
	} {
		var got []string
		for _, d := range address.Routes(strings.Fields(c.told)) {
			got = append(got, d.String())
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.what, got, c.want)
		}
	}
}

func TestApplicationsTransportsComeLast(t *testing.T) {
	quic, own, other := connection.Description{Transport: "quic"}, connection.Description{Transport: "own"}, connection.Description{Transport: "other"}
	if address.CompareRoutes(quic, own) >= 0 || address.CompareRoutes(own, other) != 0 || address.IsGroup(own) {
		t.Error("want them after the built-in ones, equal among themselves, and no groups")
	}
}
