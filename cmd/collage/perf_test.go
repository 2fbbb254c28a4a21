package main

import (
	"encoding/json"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/perf"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
)

func perfServer(t *testing.T, listen string, flags ...string) (*proctest.Process, string) {
	t.Helper()
	p := proctest.Start(t, append([]string{"perf", "--listen", listen}, flags...)...)
	return p, p.Expect(`--join (\S+)\n`)[0]
}

func perfResults(t *testing.T, p *proctest.Process) []perf.Result {
	t.Helper()
	p.Succeeds()
	var out struct{ Results []perf.Result }
	if err := json.Unmarshal([]byte(p.Stdout()), &out); err != nil {
		t.Fatal(err)
	}
	return out.Results
}

// loopbackGroup is a multicast group that stays on this host, on a port that was free.
func loopbackGroup(t *testing.T) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux, whose loopback interface is known to carry multicast")
	}
	free, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	return "rsp://239.255.42.61:" + strconv.Itoa(free.LocalAddr().(*net.UDPAddr).Port) + "?interface=lo"
}

func TestPerfAlone(t *testing.T) {
	transports := []string{"tcp", "quic", "unix", "pipe"}
	if runtime.GOOS == "linux" {
		transports = append(transports, "shm")
	}
	for _, transport := range transports {
		p := proctest.Start(t, "perf", "--json", "--transport", transport, "--duration", "5ms", "--size", "100kB", "--ping-size", "1")
		results := perfResults(t, p)
		if len(results) != 7 || strings.Count(p.Stderr(), "measuring ") != 7 {
			t.Errorf("%s: %d results, with the progress %q", transport, len(results), p.Stderr())
		}
		for _, r := range results {
			sound := r.Transport == transport && r.Count > 0 && r.Seconds >= 0.005
			if r.Measure == perf.Latency {
				sound = sound && r.RoundTrip.Median <= r.RoundTrip.P99 && r.RoundTrip.P99 <= r.RoundTrip.Max
			} else {
				sound = sound && r.Size == 100_000 && r.BytesPerSecond == float64(r.Count)/r.Seconds*100_000
			}
			if !sound {
				t.Errorf("%s: %+v", transport, r)
			}
		}
	}
}

func TestPerfNamesTheTransportThatWasUsed(t *testing.T) {
	secret := []string{"CO_SECRET=" + strings.Repeat("s", 32)}
	server := proctest.StartEnv(t, secret, "perf", "--listen", "quic://127.0.0.1:0,tcp://127.0.0.1:0")
	address := server.Expect(`--join (quic\S+)\n`)[0]
	p := proctest.StartEnv(t, secret, "perf", "--join", address, "--duration", "5ms", "--tests", "connection,barrier")
	p.Succeeds()
	p.Expect(`connection throughput +quic .*B/s.*\nbarrier latency +tcp `) // the link takes the better one
	if strings.Contains(p.Text(), "commit") {
		t.Error("it ran a test that was not chosen")
	}
	if runtime.GOOS != "windows" {
		server.Signal(os.Interrupt)
		server.Succeeds()
	}
}

func TestPerfThroughAGroup(t *testing.T) {
	group := loopbackGroup(t)
	_, a := perfServer(t, group)
	_, b := perfServer(t, group)
	_, outside := perfServer(t, "tcp://127.0.0.1:0")
	for want, servers := range map[string][]string{"rsp": {a, b}, "rsp+tcp": {a, b, outside}, "tcp": {a, outside}} {
		results := perfResults(t, proctest.Start(t, "perf", "--json", "--listen", group, "--join", strings.Join(servers, ","),
			"--tests", "commit", "--duration", "10ms", "--size", "64KiB"))
		if len(results) != 2 || slices.ContainsFunc(results, func(r perf.Result) bool {
			return r.Transport != want || len(r.Servers) != len(servers)
		}) {
			t.Errorf("want %s: %+v", want, results)
		}
	}
}

func TestPerfServerDies(t *testing.T) {
	for _, test := range perf.Tests {
		t.Run(test, func(t *testing.T) {
			t.Parallel()
			server, address := perfServer(t, "tcp://127.0.0.1:0", "--name", "tile")
			p := proctest.Start(t, "perf", "--join", address, "--tests", test, "--duration", "1m")
			p.Expect("measuring " + test)
			server.Kill()
			p.Refuses(`the perf server "tile" at ` + address + " went away")
		})
	}
}

func TestPerfServerOutlivesAClient(t *testing.T) {
	server, address := perfServer(t, "tcp://127.0.0.1:0")
	p := proctest.Start(t, "perf", "--join", address, "--tests", "barrier", "--duration", "1m")
	p.Expect("measuring")
	p.Kill()
	server.Expect(": (?i:lost)")
	proctest.Start(t, "perf", "--join", address, "--duration", "1ms").Succeeds()
}

func TestPerfRefuses(t *testing.T) {
	n, err := co.Start(t.Context(), co.Config{Name: "wall"})
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	_, address := perfServer(t, "tcp://127.0.0.1:0")
	for want, args := range map[string][]string{
		`node "wall" at ` + n.Addr() + " is not a perf server": {"--join", n.Addr()},
		"is given twice":      {"--join", address + "," + address},
		"is not a size":       {"--size", "1TB"},
		"--ping-size":         {"--ping-size", "0"},
		"choose among":        {"--tests", "commits"},
		"is not positive":     {"--duration", "0s"},
		"the others need":     {"--transport", "rsp"},
		"whose addresses":     {"--transport", "quic", "--join", address},
		"takes addresses, no": {"--cluster", "wall", "--cluster-interface", "lo"},
	} {
		proctest.Start(t, append([]string{"perf"}, args...)...).Refuses(want)
	}
}
