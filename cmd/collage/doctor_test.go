package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/doctor"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
)

// diagnosed wants each pattern in a finding of p, written as "level check: message fix command",
// and no fault that none of them matches.
func diagnosed(t *testing.T, p *proctest.Process, patterns ...string) {
	t.Helper()
	code := p.Wait()
	var out struct {
		Faults   int
		Findings []doctor.Finding
	}
	if err := json.Unmarshal([]byte(p.Stdout()), &out); err != nil {
		t.Fatal(err)
	}
	if code != min(out.Faults, 1) {
		t.Errorf("exit code %d with %d faults", code, out.Faults)
	}
	missing := slices.Clone(patterns)
	for _, f := range out.Findings {
		line := fmt.Sprintf("%s %s: %s %s %s", f.Level, f.Check, f.Message, f.Fix, f.Command)
		matches := func(pattern string) bool { return regexp.MustCompile("(?s)^" + pattern).MatchString(line) }
		missing = slices.DeleteFunc(missing, matches)
		if f.Level == doctor.Fault && (f.Fix == "" || !slices.ContainsFunc(patterns, matches)) {
			t.Errorf("unexpected, or without a cure: %s", line)
		}
	}
	if len(missing) > 0 {
		t.Errorf("not found: %q", missing)
	}
}

func doctorPatient(t *testing.T, cfg co.Config) *co.Node {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler) // it would report the wrong secrets
	n, err := co.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func TestDoctorChecksSettings(t *testing.T) {
	secret := strings.Repeat("s", 32)
	plain := doctorPatient(t, co.Config{Name: "plain"})
	secured := doctorPatient(t, co.Config{Name: "secured", Secret: secret})
	doctorPatient(t, co.Config{Name: "tile", Secret: secret, Join: secured.Addrs()})
	gone := doctorPatient(t, co.Config{})
	nobody := gone.Addr()
	_ = gone.Close()
	file := func(mode os.FileMode) string {
		path := filepath.Join(t.TempDir(), "the secret")
		if err := os.WriteFile(path, []byte(secret+"\n"), mode); err != nil || os.Chmod(path, mode) != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, c := range map[string]struct{ env, args, want []string }{
		"sound": {nil, []string{"--join", secured.Addr(), "--listen", "tcp://127.0.0.1:0", "--secret-file", file(0o600)},
			[]string{`ok secret: node "secured" has the same`, `ok address: node "tile" answers`, "ok address: can listen"}},
		"typos": {[]string{"CO_LISTEN=tpc://host:1"}, []string{"--join", "tcp://127.0.0.1,rsp://239.255.42.61:1?interface=lo"},
			[]string{"fault address: .*unknown transport", "fault address: .*has no port", "fault address: .*Move it to --listen"}},
		"variable":     {[]string{"CO_PEER_TIMEOUT=5"}, nil, []string{"fault settings: .*CO_PEER_TIMEOUT"}},
		"port in use":  {nil, []string{"--listen", plain.Addr()}, []string{"fault address: .*" + plain.Addr()}},
		"nobody there": {nil, []string{"--join", nobody}, []string{"fault address: .*refused"}},
		"short":        {[]string{"CO_SECRET=short"}, nil, []string{"fault secret: it is too short.*collage keygen"}},
		"wrong":        {[]string{"CO_SECRET=x" + secret}, []string{"--join", secured.Addr()}, []string{"fault secret: .*wrong secret"}},
		"missing":      {nil, []string{"--join", secured.Addr()}, []string{"fault secret: .*this node has none"}},
		"unwanted":     {[]string{"CO_SECRET=" + secret}, []string{"--join", plain.Addr()}, []string{"fault secret: .*the peer has no secret"}},
		"exposed":      {nil, []string{"--listen", "tcp://:0"}, []string{"fault secret: .*every interface.*collage keygen"}},
		"no file":      {[]string{"CO_SECRET_FILE=absent"}, nil, []string{"fault secret: .*absent"}},
		"open file":    {nil, []string{"--secret-file", file(0o644)}, []string{"fault secret: .*0644.*chmod -- 600 '.*the secret'"}},
		"no mDNS":      {[]string{"CO_CLUSTER=wall", "CO_CLUSTER_INTERFACE=absent"}, nil, []string{"warning address: no other node"}},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "open file" && runtime.GOOS == "windows" {
				t.Skip("needs file modes")
			}
			p := proctest.StartEnv(t, c.env, append([]string{"doctor", "--json"}, c.args...)...)
			if diagnosed(t, p, c.want...); strings.Contains(p.Text(), secret) {
				t.Error("it printed the secret")
			}
		})
	}
}

func TestDoctorFindsADeadAdvertisedAddress(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	head := doctorPatient(t, co.Config{})
	doctorPatient(t, co.Config{Name: "tile\x1b[2J", Listen: []string{"unix://" + path}, Join: head.Addrs()})
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	p := proctest.Start(t, "doctor", "--join", head.Addr())
	p.Expect(`(?m)^fault +address +node "tile\\x1b\[2J" is in the cluster, and can't be reached.*\n +If it is running`)
	if code := p.Wait(); code != 1 || strings.Contains(p.Text(), "\x1b") {
		t.Errorf("exit code %d", code)
	}
}

func TestDoctorJoinsOnlyAGroupThatItWasGiven(t *testing.T) {
	group := loopbackGroup(t)
	head := doctorPatient(t, co.Config{Name: "head", Listen: []string{group}})
	doctorPatient(t, co.Config{Name: "tile", Join: head.Addrs()})
	diagnosed(t, proctest.Start(t, "doctor", "--json", "--join", head.Addr()), `ok address: node "tile"`)
	if g := head.Stats().Groups[0]; g.BytesReceived > 0 || g.BytesSent > 0 || g.Members > 0 {
		t.Errorf("the group was used: %+v", g)
	}
	diagnosed(t, proctest.Start(t, "doctor", "--json", "--join", head.Addr(), "--listen", group),
		`ok multicast: node "head" hears`, `warning multicast: node "tile" does not list`, "ok mtu: datagrams of 9000 bytes")
	if g := head.Stats().Groups[0]; g.BytesReceived < 9000 {
		t.Errorf("no full datagram came: %+v", g)
	}
}

const doctorLabGroup = "rsp://239.255.42.43:4243?interface=eth0"

func doctorLabStart(t *testing.T, host int, args ...string) *proctest.Process {
	t.Helper()
	return doctorLabStartEnv(t, []string{"CO_SECRET=4f1c0a7d9be2835566aa17c3d0e94b82"}, host, args...)
}

func doctorLabStartEnv(t *testing.T, env []string, host int, args ...string) *proctest.Process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := netlabtest.Command(host, self, args...)
	return proctest.StartProgram(t, cmd.Path, env, cmd.Args[1:]...)
}

func doctorLabRun(t *testing.T, host int, name string, args ...string) {
	t.Helper()
	if out, err := netlabtest.Command(host, name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// doctorLab starts nodes in a group on hosts 2 and 3, and returns their addresses.
func doctorLab(t *testing.T) string {
	var addresses []string
	for host := 2; host <= 3; host++ {
		p := doctorLabStart(t, host, "perf", "--name", fmt.Sprint("h", host), "--listen", "tcp://:4242,"+doctorLabGroup)
		addresses = append(addresses, p.Expect(`--join (\S+)\n`)[0])
	}
	return strings.Join(addresses, ",")
}

func TestNetlabDoctorPassesASoundNetwork(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3", "--wire") {
		return
	}
	join := doctorLab(t)
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", join, "--listen", "tcp://:4242,"+doctorLabGroup),
		`ok multicast: node "h2"`, `ok multicast: node "h3"`, "ok mtu: datagrams of 1500", `ok mtu: full packets reach node "h3" through eth0`)
	results := perfResults(t, doctorLabStart(t, 1, "perf", "--json", "--join", join, "--listen", doctorLabGroup, "--duration", "50ms"))
	if len(results) != 11 || results[9].Transport != "rsp" {
		t.Errorf("perf on it: %+v", results)
	}
}

func TestNetlabDoctorFindsAHostThatDropsMulticast(t *testing.T) {
	for _, hook := range []string{"input", "output"} {
		t.Run(hook, func(t *testing.T) {
			if !netlabtest.Inside(t, "--hosts", "3", "--wire") {
				return
			}
			doctorLabRun(t, 3, "nft", "add table ip t; add chain ip t c { type filter hook "+hook+" priority 0; }; add rule ip t c ip daddr 239.0.0.0/8 drop")
			diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", doctorLab(t), "--listen", doctorLabGroup),
				`ok multicast: node "h2"`, `fault multicast: .* node "h3": look at its host or its switch port`, "ok mtu: datagrams")
		})
	}
}

func TestNetlabDoctorFindsAMismatchedMTU(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3", "--wire", "--mtu", "9000") {
		return
	}
	doctorLabRun(t, 3, "ip", "link", "set", "eth0", "mtu", "1500")
	join := doctorLab(t)
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", join, "--listen", doctorLabGroup),
		`ok multicast: node "h3"`, `warning mtu: .*TCP to node "h3"`, `fault mtu: datagrams of 9000 .* do not reach node "h3", though.*mtu=1500`)
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", join, "--listen", doctorLabGroup+"&mtu=1500"), "ok mtu: datagrams of 1500")
}

func TestNetlabDoctorFindsASwitchWithoutJumboFrames(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3", "--wire", "--mtu", "9000") {
		return
	}
	proctest.StartProgram(t, "ip", nil, "link", "set", "p3", "mtu", "1500").Succeeds()
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", doctorLab(t), "--timeout", "1s"),
		`ok mtu: full packets reach node "h2"`, `fault mtu: tcp://198.18.0.3:4242 answers small packets.*ip link set dev eth0 mtu 1500`)

	// Without TLS the handshake is small, and passes.
	insecure := func(host int, args ...string) *proctest.Process {
		return doctorLabStartEnv(t, nil, host, append(args, "--insecure", "--peer-timeout", "2s")...)
	}
	address := insecure(3, "perf", "--name", "h3", "--listen", "tcp://:4244").Expect(`--join (\S+)\n`)[0]
	diagnosed(t, insecure(1, "doctor", "--json", "--join", address, "--timeout", "1s"),
		"warning secret: .*anyone on the network", `fault mtu: node "h3" answers small messages`)
}

// Host 3 has joined before its port was narrowed, and its heartbeats still pass.
func TestNetlabDoctorFindsANarrowPortBehindAnotherNode(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3", "--wire") {
		return
	}
	head := doctorLabStart(t, 2, "perf", "--listen", "tcp://:4242")
	address := head.Expect(`--join (\S+)\n`)[0]
	doctorLabStart(t, 3, "barrier", "b", "--height", "2", "--name", "tile", "--join", address, "--timeout", "1m")
	head.Expect("tile: ")
	proctest.StartProgram(t, "ip", nil, "link", "set", "p3", "mtu", "1400").Succeeds()
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", address, "--timeout", "1s"), `fault mtu: node "tile" at tcp://198.18.0.3:\d+ answers small packets`)
}

func TestNetlabPerfBehindAFirewall(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "2") {
		return
	}
	doctorLabRun(t, 2, "nft", "table inet t { chain c { type filter hook input priority 0; tcp dport != 4242-4250 drop; }; }")
	measure := func(args ...string) *proctest.Process {
		address := doctorLabStart(t, 2, append([]string{"perf"}, args...)...).Expect(`--join (\S+)\n`)[0]
		return doctorLabStart(t, 1, "perf", "--json", "--join", address, "--tests", "connection", "--duration", "50ms", "--timeout", "2s")
	}
	measure("--listen", "tcp://:4242").Expect(`dial tcp://198.18.0.2:\d+: .*behind a firewall, give it --ports`)
	if results := perfResults(t, measure("--listen", "tcp://:0", "--ports", "4242-4250")); len(results) != 2 {
		t.Errorf("with a range: %+v", results)
	}
}

func TestNetlabDoctorFindsANodeOnLoopback(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3") {
		return
	}
	head := doctorLabStart(t, 2, "perf", "--listen", "tcp://:4242")
	address := head.Expect(`--join (\S+)\n`)[0]
	doctorLabStart(t, 3, "barrier", "b", "--height", "2", "--name", "tile", "--listen", "tcp://127.0.0.1:4242", "--join", address, "--timeout", "1m")
	head.Expect("tile: ")
	diagnosed(t, doctorLabStart(t, 1, "doctor", "--json", "--join", address), `fault address: node "tile" .*can't be reached`)
	diagnosed(t, doctorLabStart(t, 3, "doctor", "--json", "--join", address), `fault address: node "tile" advertises only`, "fault health: Barrier b ")
}
