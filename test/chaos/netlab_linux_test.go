package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/netlabtest"
)

const (
	// legTime, in faults times PeerTimeout, keeps a leg within the time that netlabtest gives a lab.
	legTime = 36 * time.Second
	// scratchVar hands the directory for logs down to the runs inside the labs.
	scratchVar = "CO_CHAOS_SCRATCH"
)

type namedConfig struct {
	name string
	config
}

var failoverConfigs = []namedConfig{
	{"tcp", config{scheme: "tcp", failover: true}},
	{"quic-secret", config{scheme: "quic", secret: true, failover: true}},
	{"multicast", config{scheme: "tcp", multicast: true, failover: true}},
}

var plainConfigs = []namedConfig{
	{"tcp", config{scheme: "tcp"}},
	{"tcp-secret", config{scheme: "tcp", secret: true}},
	{"quic", config{scheme: "quic"}},
	{"quic-secret", config{scheme: "quic", secret: true}},
	{"multicast", config{scheme: "tcp", multicast: true}},
	{"multicast-secret", config{scheme: "tcp", multicast: true, secret: true}},
}

// A leg is one wall in one lab. Its faults follow from its seed and number.
type leg struct {
	cfg          config
	seed, number uint64
	script       [][]fault // bursts before the random ones; with any, no leader resigns
	faults       int
	largest      int // change, in bytes
	peerTimeout  time.Duration
	program      string
	dir          string
}

// run drives the leg in a lab, and returns its events. In that lab it returns none.
func (l leg) run(t *testing.T, prepare func(*leg)) []event {
	l.dir = filepath.Join(os.Getenv(scratchVar), filepath.Base(t.Name()))
	if netlabtest.Inside(t, "--hosts", strconv.Itoa(hosts), "--wire") {
		must(os.Mkdir(l.dir, 0o755))
		prepare(&l)
		drive(t, l)
		return nil
	}
	logs := logReader{dir: l.dir}
	if err := logs.update(); err != nil || len(logs.events) == 0 {
		t.Fatalf("read %d events: %v", len(logs.events), err)
	}
	return logs.events
}

// scratch makes the directory for logs, which stays if the test fails.
func scratch(t *testing.T) {
	if os.Getenv(scratchVar) != "" {
		return
	}
	dir, err := os.MkdirTemp("", "chaos")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(scratchVar, dir)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs are in %s", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
}

func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		t.Fatalf("%s is %q, and must be a positive number", name, text)
	}
	return n
}

func TestNetlabChaos(t *testing.T)         { runChaos(t, plainConfigs) }
func TestNetlabFailoverChaos(t *testing.T) { runChaos(t, failoverConfigs) }

func runChaos(t *testing.T, configs []namedConfig) {
	seed, faults := setting(t, "CO_CHAOS_SEED", 1), setting(t, "CO_CHAOS_FAULTS", len(configs)*len(configs[len(configs)-1].kinds()))
	timeout := time.Duration(setting(t, "CO_CHAOS_TIMEOUT_MS", 1000)) * time.Millisecond
	largest := max(groupProof, setting(t, "CO_CHAOS_LARGEST_KIB", 512)<<10)
	legFaults := max(1, int(legTime/max(timeout, time.Second)))
	scratch(t)
	sum := summary{peerTimeout: timeout}
	var all sync.WaitGroup // and not t.Parallel, which would run only as many as there are cores
	for i, c := range configs {
		all.Go(func() {
			left := (faults + len(configs) - 1 - i) / len(configs)
			for n := 0; left > 0; n, left = n+1, left-legFaults {
				l := leg{
					cfg: c.config, seed: uint64(seed), number: uint64(n*len(configs) + i),
					faults: min(left, legFaults), peerTimeout: timeout, largest: largest,
				}
				t.Run(fmt.Sprintf("%s.%d", c.name, n+1), func(t *testing.T) {
					if events := l.run(t, useOwnBinary); events != nil {
						v := check(l.cfg, events)
						showComplaints(t, v)
						sum.add(c.name, events, v)
					}
				})
			}
		})
	}
	all.Wait()
	if sum.counts != nil {
		sum.report(t, seed, configs)
	}
}

// showComplaints fails with the first few of each rule, so that one rule does not bury another.
func showComplaints(t *testing.T, v verdict) {
	shown := map[rule]int{}
	for _, c := range v.complaints {
		if shown[c.rule]++; shown[c.rule] <= 3 {
			t.Errorf("violated: %s: %s", c.rule, c.text)
		}
	}
}

func useOwnBinary(l *leg) {
	var err error
	l.program, err = os.Executable()
	must(err)
}

// A summary adds up the legs.
type summary struct {
	peerTimeout time.Duration

	mu      sync.Mutex
	counts  map[kind]int
	faults  map[faultKind]faultCount
	configs map[string]verdict
}

type faultCount struct {
	short, long int
	packets     int64
}

func (s *summary) add(config string, events []event, v verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts, s.faults, s.configs = map[kind]int{}, map[faultKind]faultCount{}, map[string]verdict{}
	}
	for _, e := range events {
		s.counts[e.Kind]++
		if e.Kind != struck && e.Kind != healed {
			continue
		}
		count := s.faults[faultKind(e.What)]
		switch {
		case e.Kind == healed:
			count.packets += e.N
		case e.Limit < s.peerTimeout:
			count.short++
		default:
			count.long++
		}
		s.faults[faultKind(e.What)] = count
	}
	old := s.configs[config]
	s.configs[config] = verdict{
		overrun:    max(old.overrun, v.overrun),
		recoveries: append(old.recoveries, v.recoveries...),
		regroups:   append(old.regroups, v.regroups...),
	}
}

func (s *summary) report(t *testing.T, seed int, configs []namedConfig) {
	t.Logf("seed %d: %d faults; checked %d calls, %d versions held and %d rounds left; %d lost masters; %d terms, %d by promotion",
		seed, s.counts[struck], s.counts[begin], s.counts[holds], s.counts[round], s.counts[remap], s.counts[leads], s.counts[promoted])
	for _, k := range configs[len(configs)-1].kinds() {
		c := s.faults[k]
		t.Logf("%-28s %3d below PeerTimeout, %3d above; %d packets filtered", k, c.short, c.long, c.packets)
		if slices.Contains([]faultKind{cut, cutToTile, cutToApp, loss, split, splitToStandby, splitToLeader}, k) && c.long >= 3 && c.packets == 0 {
			t.Errorf("%q dropped no packet, so the lab's filter does not work", k)
		}
	}
	for _, c := range configs {
		if v := s.configs[c.name]; len(v.recoveries) > 0 {
			slices.Sort(v.recoveries)
			t.Logf("%-16s %3d recoveries: median %v, worst %v; group back within %v; latest call %v over",
				c.name, len(v.recoveries), v.recoveries[len(v.recoveries)/2].Round(time.Millisecond),
				slices.Max(v.recoveries).Round(time.Millisecond),
				slices.Max(append(v.regroups, 0)).Round(time.Millisecond), v.overrun.Round(time.Millisecond))
		}
	}
}
