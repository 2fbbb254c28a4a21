package network_test

import (
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/proctest"
)

func TestNetlabAddressComesAfterTheStart(t *testing.T) {
	for name, c := range map[string]struct{ app, tile string }{
		"any interface":   {"-co-listen tcp://:0 -announce", "-discover"},
		"named interface": {"-co-listen tcp://:0?interface=eth0 -announce -on eth0", "-discover -on eth0"},
		"group":           {"-co-listen tcp://:4242?interface=eth0," + group, "-co-join 198.18.0.1:4242 -co-listen " + group},
	} {
		t.Run(strings.ReplaceAll(name, " ", "-"), func(t *testing.T) {
			l := inLab(t)
			if l == nil {
				return
			}
			l.sh("for k in 1 2; do ip -n h$k addr flush dev eth0; ip -n h$k link set eth0 down; done")
			app, tile := l.start(1, "-serve 1 "+c.app), l.start(2, "-follow "+c.tile)
			app.Expect(`at tcp|waiting for the network`)
			tile.Expect(`starting`)
			l.sh("for k in 1 2; do ip -n h$k link set eth0 up; ip -n h$k addr add fd77::$k/64 dev eth0 nodad; done")
			if name != "any interface" {
				app.Expect(`at tcp://\[fd77::1\]`)
			}
			l.sh("for k in 1 2; do ip -n h$k addr add 198.18.0.$k/24 dev eth0; done")
			moves(tile, 1)
			if name == "group" {
				app.Expect(`group of 1`)
			}
		})
	}
}

func TestNetlabAddressChanges(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	l.start(1, "-co-listen tcp://:4242")
	app := l.start(2, "-co-join 198.18.0.1:4242 -co-peer-timeout 1s -serve 1 -announce")
	before := address(app)
	l.sh("ip -n h2 addr del 198.18.0.2/24 dev eth0; ip -n h2 addr add 198.18.0.22/24 dev eth0")
	if after := address(app); after != strings.Replace(before, ".2:", ".22:", 1) {
		t.Errorf("it moved from %s to %s", before, after)
	}
	moves(l.start(3, "-discover -follow"), 1)
	moves(l.start(4, "-co-join 198.18.0.1:4242 -follow"), 1)
}

func TestNetlabInterfaceIsMadeAnew(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	app := l.start(1, "-co-listen tcp://:4242,"+group+" -announce -serve 100000")
	var tiles []*proctest.Process
	for _, host := range []int{2, 3} {
		tiles = append(tiles, l.start(host, "-co-listen "+group+" -co-join 198.18.0.1:4242 -follow"))
	}
	app.Expect(`group of 2`)
	l.remake()
	moves(l.start(4, "-discover -follow"), 1)
	for sent := 0; sent < 1<<20; {
		moves(tiles[0], 5)
		sent = l.multicastBytes(2)
	}
}

func TestNetlabGroupFollowsASmallerMTU(t *testing.T) {
	l := inLab(t, "--mtu", "9000", "--wire")
	if l == nil {
		return
	}
	app := l.start(1, "-co-listen tcp://:4242,"+group+" -serve 100000")
	l.start(3, "-co-listen "+group+" -co-join 198.18.0.1:4242 -follow")
	tile := l.start(2, "-co-listen "+group+" -co-join 198.18.0.1:4242 -follow")
	app.Expect(`group of 2`)
	l.sh("for k in 1 2 3; do ip -n h$k link set eth0 mtu 1500; done")
	for sent := 0; sent < 1<<20; {
		moves(tile, 5)
		sent = l.multicastBytes(2)
	}
}

func TestNetlabQUICOnANarrowPathThatFails(t *testing.T) {
	l := inLab(t, "--wire")
	if l == nil {
		return
	}
	l.sh("ip -n h2 link set eth0 mtu 1280; ip link set p2 mtu 1280")
	app := l.start(1, "-co-listen quic://:4242 -serve 20000 -co-peer-timeout 20s")
	tile := l.start(2, "-co-join quic://198.18.0.1:4242 -follow -co-peer-timeout 20s")
	moves(tile, 5)
	for _, host := range []string{"h1", "h2"} {
		// Until a send has failed there.
		l.sh(`fails() { ip netns exec $0 nstat -asz IpOutNoRoutes | awk 'END { print $2 }'; }; before=$(fails)
			ip -n $0 link set eth0 down; until [ $(fails) != $before ]; do sleep 0.01; done; ip -n $0 link set eth0 up`, host)
		moves(tile, 20)
	}
	if strings.Contains(app.Text()+tile.Text(), "lost") {
		t.Error("the link ended")
	}
}
