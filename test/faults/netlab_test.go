package faults

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
)

func (r rig) shell(host int, command string) string {
	r.Helper()
	out, err := netlabtest.Command(host, "sh", "-ec", command).CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r rig) number(host int, command string) int {
	r.Helper()
	return got(strconv.Atoi(r.shell(host, command)))(r)
}

// transfer maps a scene from host 1 to host 2, and returns the address that each node listens on.
func (r rig) transfer(listen string) (app, tile string) {
	on := func(host int, args ...string) string {
		cmd := netlabtest.Command(host, got(os.Executable())(r), args...)
		return proctest.StartProgram(r.T, cmd.Path, nil, cmd.Args[1:]...).Expect(`ready at (\S+)\n`)[0]
	}
	app = on(1, "app", listen, "only")
	return app, on(2, "replica", app)
}

func TestNetlabNodesKeepToTheConfiguredInterface(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			if !netlabtest.Inside(t, "--hosts", "2") {
				return
			}
			r := newRig(t)
			r.shell(1, "ip link add eth1 type veth peer name eth1 netns h2")
			r.shell(1, "ip addr add 198.19.0.1/24 dev eth1; ip link set eth1 up")
			r.shell(2, "ip addr add 198.19.0.2/24 dev eth1; ip link set eth1 up")
			app, tile := r.transfer(transport + "://:0?interface=eth1")
			if !strings.Contains(app, "198.19.0.1:") || !strings.Contains(tile, "198.19.0.2:") {
				t.Errorf("the nodes listen on %s and %s", app, tile)
			}
			first := r.number(1, "cat /sys/class/net/eth0/statistics/tx_bytes")
			second := r.number(1, "cat /sys/class/net/eth1/statistics/tx_bytes")
			if first > 10<<10 || second < sceneSize { // the kernel has a little to say on any link
				t.Errorf("eth0 sent %d bytes, and eth1 %d", first, second)
			}
		})
	}
}

func TestNetlabALossyPathMakesNoFragments(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			if !netlabtest.Inside(t, "--hosts", "2", "--loss", "1") {
				return
			}
			r := newRig(t)
			const fragments = "nstat -asz IpFragCreates | awk 'END { print $2 }'"
			r.transfer(transport + "://" + netlabtest.IP(1) + ":0")
			if n := r.number(1, fragments) + r.number(2, fragments); n != 0 {
				t.Errorf("%d IP fragments", n)
			}
			r.shell(1, "bash -c 'head -c 3000 /dev/zero >/dev/udp/"+netlabtest.IP(2)+"/9'")
			if r.number(1, fragments) == 0 {
				t.Error("a datagram of 3,000 bytes made no fragments either, so the count shows nothing")
			}
		})
	}
}
