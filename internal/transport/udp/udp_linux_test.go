package udp

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/netlabtest"
)

func TestFallsBackWhenOffloadIsRefused(t *testing.T) {
	t.Setenv("CO_PORTABLE", "0")
	s := open(t, local)
	b := s.path.(*batched)
	if !b.offload.Load() {
		t.Skip("the kernel has no UDP_SEGMENT")
	}
	if exchange(t, s, s); !b.offload.Load() {
		t.Fatal("gave up offload without a cause")
	}
	// The kernel does not segment for a socket without checksums.
	if err := unix.SetsockoptInt(b.out, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1); err != nil {
		t.Fatal(err)
	}
	if exchange(t, s, s); b.offload.Load() {
		t.Error("still tries offload")
	}
}

func openOn(t *testing.T, host int, address string) (s *Socket) {
	t.Helper()
	netlabtest.On(t, host, func() { s = open(t, address) })
	return s
}

func run(t *testing.T, host int, script string) {
	t.Helper()
	if out, err := netlabtest.Command(host, "sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestNetlabBetweenHosts(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "2", "--wire") {
		return
	}
	conntest.BothPaths(t, func(t *testing.T) {
		for address, most := range map[string]int{
			"rsp://239.255.42.43:4243":                1472,
			"rsp://[ff15::42]:4243":                   1452,
			"rsp://[ff02::42]:4243?interface=eth0":    1452,
			"rsp://[ff02::43%25eth0]:4243?mtu=1450":   1402,
			"rsp://239.255.42.44:4243?interface=eth0": 1472,
		} {
			s := openOn(t, 1, address)
			if s.MaxDatagram() != most || s.Loopback() || s.Buffer() != wantedBuffer {
				t.Errorf("%s: datagram %d, loopback %v, buffer %d", address, s.MaxDatagram(), s.Loopback(), s.Buffer())
			}
			exchange(t, s, s, openOn(t, 1, address), openOn(t, 2, address))
		}
	})
}

func TestNetlabInterfacesStayApart(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "1") {
		return
	}
	run(t, 1, `ip link add eth1 up type veth peer name far; ip link set far up
		ip addr add 198.18.1.1/24 dev eth1; ip addr add fd78::1/64 dev eth1 nodad`)
	for group, names := range map[string][]string{"239.255.42.43": {"eth0", "eth1", "lo"}, "[ff15::42]": {"eth0", "eth1"}} {
		members := map[string]*Socket{}
		for _, name := range names {
			members[name] = openOn(t, 1, "rsp://"+group+":4243?interface="+name)
		}
		for range 2 { // the first finds out the last in the second turn
			for _, name := range names {
				send(t, members[name], []byte(name), len(name))
				expect(t, members[name], []byte(name), len(name))
			}
		}
	}
}

func TestNetlabRoutes(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "1") {
		return
	}
	run(t, 1, "ip route del 224.0.0.0/4; ip route add 239.1.0.0/16 dev lo; ip route add 239.2.0.0/16 dev eth0; ip link add off type veth")
	for address, want := range map[string]string{
		"rsp://239.1.0.1:1":                "loopback",
		"rsp://239.2.0.1:1":                "network",
		"rsp://239.3.0.1:1":                "no route to the group (network is unreachable); choose with ?interface= among [lo eth0]",
		"rsp://239.3.0.1:1?interface=eth0": "network",
		"rsp://239.2.0.1:1?interface=off":  "interface off is down",
		"rsp://239.2.0.1:1?mtu=9000":       "576 to 1500",
		"rsp://[ff15::42]:1?interface=lo":  "only IPv4",
	} {
		d, err := connection.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		var on bool
		netlabtest.On(t, 1, func() { on, err = OnLoopback(d) })
		got := map[bool]string{true: "loopback", false: "network"}[on]
		if err != nil {
			got = err.Error()
		}
		if got != want && (err == nil || !strings.Contains(want, " ") || !strings.Contains(got, want)) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestNetlabLinkTrouble(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "2") {
		return
	}
	conntest.BothPaths(t, func(t *testing.T) {
		const address = "rsp://239.255.42.43:4243?interface=eth0"
		from, to := openOn(t, 1, address), openOn(t, 2, address)
		run(t, 1, "ip link set eth0 down")
		send(t, from, noise(5000), 1000)
		run(t, 1, "ip link set eth0 mtu 1300 up")
		for _, n := range []int{1400, 5000} {
			if err := from.Send(noise(n), 1400); !errors.Is(err, unix.EMSGSIZE) {
				t.Errorf("%d bytes that need fragments: %v", n, err)
			}
		}
		run(t, 1, `ip link set eth0 mtu 1500; until ip link show eth0 | grep -q 'state UP'; do :; done
			until nsenter -t 1 -n bridge link show dev p1 | grep -q forwarding; do :; done`)
		exchange(t, from, to)
	})
}
