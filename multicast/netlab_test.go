package multicast_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/multicast"
)

const labGroup = "rsp://239.255.42.43:4243?interface=eth0"

func joinOn(t *testing.T, host int, address string, cfg connection.Config) (g *multicast.Group) {
	t.Helper()
	netlabtest.On(t, host, func() { g = join(t, address, cfg) })
	return g
}

func runOn(t *testing.T, host int, command string) string {
	t.Helper()
	out, err := netlabtest.Command(host, "sh", "-ec", command).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimSpace(string(out))
}

// counter reads one of a host's IP counters, by the name that nstat has for it.
func counter(t *testing.T, host int, name string) int {
	t.Helper()
	fields := strings.Fields(runOn(t, host, "nstat -asz "+name+" | tail -n 1"))
	n, err := strconv.Atoi(fields[min(1, len(fields)-1)])
	if err != nil || fields[0] != name {
		t.Fatalf("counter %s: %q", name, fields)
	}
	return n
}

func TestNetlabLossIsRepairedWithoutFragments(t *testing.T) {
	for _, c := range []struct{ name, address, loss, portable, fragments string }{
		{"IPv4", labGroup, "1", "0", "IpFragCreates"},
		{"IPv6", "rsp://[ff15::4243]:4243?interface=eth0", "5", "0", "Ip6FragCreates"},
		{"portable", labGroup, "20", "1", "IpFragCreates"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !netlabtest.Inside(t, "--hosts", "4", "--loss", c.loss) {
				return
			}
			t.Setenv("CO_PORTABLE", c.portable)
			var members []*multicast.Group
			for host := 1; host <= 4; host++ {
				members = append(members, joinOn(t, host, c.address, secured))
			}
			transfer(t, members, 10<<20)
			if s := members[0].Stats(); s.RepairsSent == 0 || s.Evictions != 0 || members[1].Stats().RepairsAsked == 0 {
				t.Errorf("the writer: %+v", s)
			}
			if n := counter(t, 1, c.fragments); n != 0 {
				t.Errorf("the writer made %d IP fragments", n)
			}
		})
	}
}

func TestNetlabKilledReaderIsEvictedByName(t *testing.T) {
	const role = "CO_TEST_IDLE_READER"
	if !netlabtest.Inside(t, "--hosts", "3") {
		return
	}
	if os.Getenv(role) != "" {
		join(t, labGroup, secured)
		<-bounded(t).Done()
		return
	}
	var log testlog.Log
	writer := joinOn(t, 1, labGroup, connection.Config{Secret: secret, Logger: log.Logger()})
	survivor := joinOn(t, 2, labGroup, secured)
	victim := netlabtest.Command(3, os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), role+"=1")
	must(t, victim.Start())
	await(t, "the third member", func() bool { return writer.Stats().Members == 2 })

	// The victim reads nothing, so the transfer can't be over before it is killed.
	const size = 16 << 20
	ctx, read, written := bounded(t), make(chan error, 1), make(chan error, 1)
	go func() { read <- collect(ctx, survivor, noise(1, size)) }()
	go func() { _, err := writer.Write(noise(1, size)); written <- err }()
	await(t, "the transfer", func() bool { return writer.Stats().BytesSent > 1<<20 })
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	must(t, <-read)
	must(t, <-written)

	host, _ := os.Hostname()
	name := fmt.Sprintf("%s/%d", host, victim.Process.Pid)
	if line := log.Await(ctx, "evicted"); !strings.Contains(line, name) || writer.Stats().Evictions != 1 {
		t.Errorf("want one eviction of %s, got %q and %+v", name, line, writer.Stats())
	}
}

func TestNetlabOnlyTheConfiguredInterfaceCarriesTraffic(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3") {
		return
	}
	// A second cable joins hosts 1 and 2. The route to groups stays on eth0.
	runOn(t, 1, "ip link add eth1 type veth peer name eth1 netns h2; ip addr add 198.19.0.1/24 dev eth1; ip link set eth1 up")
	runOn(t, 2, "ip addr add 198.19.0.2/24 dev eth1; ip link set eth1 up")
	second := strings.Replace(labGroup, "eth0", "eth1", 1)
	members := []*multicast.Group{joinOn(t, 1, second, secured), joinOn(t, 2, second, secured)}
	others := []*multicast.Group{joinOn(t, 1, labGroup, secured), joinOn(t, 3, labGroup, secured)}
	transfer(t, members, 4<<20)

	for _, g := range others {
		if s := g.Stats(); s.Members != 1 || s.BytesReceived != 0 || members[0].Stats().Members != 1 {
			t.Errorf("a member on eth0 has %+v, and the writer %+v", s, members[0].Stats())
		}
	}
	if n, err := strconv.Atoi(runOn(t, 1, "cat /sys/class/net/eth0/statistics/tx_bytes")); err != nil || n > 100<<10 {
		t.Errorf("eth0 sent %d bytes: %v", n, err)
	}
}

// This runs in the lab, so that a guard that failed would reach no real network.
func TestNetlabPlaintextOffThisHostNeedsInsecure(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "2") {
		return
	}
	const routed = "rsp://239.255.42.43:4243"
	netlabtest.On(t, 1, func() {
		for _, address := range []string{labGroup, routed} {
			if _, err := multicast.Join(bounded(t), address, plain); !errors.Is(err, secure.ErrExposed) {
				t.Errorf("%s: %v", address, err)
			}
		}
		if _, err := multicast.Join(bounded(t), routed+"?interface=eth7", secured); err == nil || !strings.Contains(err.Error(), "eth0") {
			t.Errorf("the error for a missing interface does not list the others: %v", err)
		}
	})
	insecure := connection.Config{Insecure: true}
	transfer(t, []*multicast.Group{joinOn(t, 1, routed, insecure), joinOn(t, 2, routed, insecure)}, 1<<20)
}
