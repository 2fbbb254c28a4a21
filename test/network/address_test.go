package network_test

import (
	"strings"
	"testing"
)

func TestNetlabAddrOfAWildcardCanBeDialled(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	reaches := func(host int, want string) {
		t.Helper()
		app := l.start(host, "-co-listen tcp://:0 -serve 1")
		defer app.Kill()
		if got := address(app); !strings.HasPrefix(got, "tcp://"+want+":") {
			t.Errorf("Addr is %s, want %s", got, want)
		} else {
			moves(l.start(2, "-follow -co-join "+got), 1)
		}
	}
	l.deadEnd(1, "docker0", "198.19.17.1/24")
	l.remake()
	reaches(1, "198.18.0.1")

	l.deadEnd(1, "storage", "198.19.18.1/24")
	l.remake()
	l.sh("ip -n h1 route add default via 198.18.0.254")
	reaches(1, "198.18.0.1")

	l.deadEnd(3, "docker0", "198.19.17.1/24")
	l.sh("ip -n h3 addr del 198.18.0.3/24 dev eth0")
	reaches(3, "[fd77::3]")
}

func TestNetlabOwnNameMeansLoopback(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	l.names(1, "127.0.1.1 head")
	l.names(2, "198.18.0.1 head")
	l.start(1, "-co-listen tcp://:4242")
	l.start(1, "-co-join head:4242 -serve 1")
	moves(l.start(2, "-co-join head:4242 -follow"), 1)
	l.start(1, "-co-listen tcp://head:4343").Expect(`WARN other hosts cannot reach this node.*/etc/hosts.*127\.0\.1\.1`)
}

// Host 2 is a gateway, and host 1 behind it has an address that the others can't reach.
func TestNetlabAdvertisedAddressLeadsThroughAPortForward(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	l.sh(`ip -n h1 addr flush dev eth0; ip -n h1 addr add 198.19.0.1/24 dev eth0; ip -n h1 route add default via 198.19.0.2
		ip -n h2 addr add 198.19.0.2/24 dev eth0
		ip netns exec h2 sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.eth0.send_redirects=0
		ip netns exec h2 nft 'table ip gateway {
			chain in { type nat hook prerouting priority -100; ip daddr 198.18.0.2 tcp dport 14242 dnat to 198.19.0.1:4242; }
			chain out { type nat hook postrouting priority 100; ip saddr 198.19.0.1 masquerade; }
		}'`)
	l.start(3, "-co-listen tcp://:4242")
	app := l.start(1, "-co-listen tcp://:4242 -co-advertise 198.18.0.2:14242 -co-join 198.18.0.3:4242 -serve 1")
	if got := address(app); got != "tcp://198.18.0.2:14242" {
		t.Errorf("Addr is %s", got)
	}
	moves(l.start(4, "-co-join 198.18.0.3:4242 -follow"), 1)
}

// One by one, the six silent addresses would take 30 s.
func TestNetlabAddressesAreTriedSideBySide(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	var listen, names string
	for _, k := range "123456" {
		ip := "198.19." + string(k) + ".2"
		l.deadEnd(2, "ib"+string(k), ip+"/24")
		listen, names = listen+"tcp://"+ip+":4242,", names+ip+" app\n"
	}
	l.sh("ip -n h3 route add default via 198.18.0.4") // which does not forward
	l.names(3, names+"198.18.0.2 app")
	l.start(1, "-co-listen tcp://:4242")
	address(l.start(2, "-co-listen "+listen+"tcp://198.18.0.2:4242,quic://198.18.0.2:4242 -co-join 198.18.0.1:4242 -serve 1 -announce -on eth0"))
	for _, way := range []string{"-co-join 198.18.0.1:4242", "-discover -on eth0", "-co-join app:4242", "-co-join quic://app:4242"} {
		tile := l.start(3, "-co-listen tcp://:0 -follow "+way)
		moves(tile, 1)
		if tile.Kill(); strings.Contains(tile.Text(), "WARN") { // as any try that takes 5 s does
			t.Errorf("%s was slow", way)
		}
	}
}

func TestNetlabPortRangeCrossesAFirewall(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	l.filter(2, "tcp flags syn / syn,ack tcp dport != 4300-4309 drop")
	l.start(1, "-co-listen tcp://:4242")
	app := l.start(2, "-co-join 198.18.0.1:4242 -serve 1")
	blocked, tile := address(app), l.start(3, "-co-join 198.18.0.1:4242 -follow")
	tile.Expect(`WARN still cannot connect.*firewall.*` + blocked)
	app.Kill()
	address(l.start(2, "-co-ports 4300-4309 -co-join 198.18.0.1:4242"))
	if got := address(l.start(2, "-co-ports 4300-4309 -co-join 198.18.0.1:4242 -serve 1")); got != "tcp://198.18.0.2:4301" {
		t.Errorf("the second node listens at %s", got)
	}
	moves(tile, 1)
}

// With four ports to pick from, a tile soon dials from the very one that it dials.
func TestNetlabRetryingTileLeavesThePortFree(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			l := inLab(t)
			if l == nil {
				return
			}
			l.sh("ip netns exec h1 sysctl -qw net.ipv4.ip_local_port_range='40000 40003'")
			at := transport + "://127.0.0.1:40002"
			tile := l.start(1, "-co-listen tcp://127.0.0.1:5000 -follow -co-join "+at)
			tile.Expect(`still joining.*refused`)
			address(l.start(1, "-serve 1 -co-listen "+at))
			l.sh("ip netns exec h1 sysctl -qw net.ipv4.ip_local_port_range='40000 50000'")
			moves(tile, 1)
		})
	}
}
