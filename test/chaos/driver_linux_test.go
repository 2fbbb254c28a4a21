package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
)

// A driver runs one wall inside a lab, and does the faults. It judges nothing.
type driver struct {
	*journal
	leg
	t          *testing.T
	workerSeed uint64
	logs       logReader
	hosts      [hosts + 1]host
	leader     int // the host of the application that was elected last
}

// Faults of a host's process take turns, and so do those of its cable. All others overlap.
type host struct {
	cable   sync.Mutex
	turn    sync.Mutex
	process *proctest.Process
	proc    string
	lives   int
}

func drive(t *testing.T, l leg) {
	d := &driver{journal: openJournal(l.dir, "driver"), leg: l, t: t, logs: logReader{dir: l.dir}, leader: appHost}
	defer d.file.Close()
	random := rand.New(rand.NewPCG(l.seed, l.number))
	d.workerSeed = random.Uint64()
	for h := 1; h <= hosts; h++ {
		d.start(h)
		defer d.kill(h)
	}
	for _, burst := range append(l.script, schedule(random, l.cfg, l.peerTimeout, l.faults)...) {
		if !d.settle() {
			return
		}
		d.findLeader()
		var faults sync.WaitGroup
		for i, f := range burst {
			faults.Go(func() { d.strike(f, "fault"+strconv.Itoa(i)) })
		}
		faults.Wait()
	}
	d.settle()
}

// settle waits until the wall runs again, or the time for that is over.
func (d *driver) settle() bool {
	d.log(event{Kind: calm})
	for limit := now() + recoveryLimit; ; time.Sleep(200 * time.Millisecond) {
		over := now() > limit
		if err := d.logs.update(); err != nil {
			d.t.Fatal(err)
		}
		at := len(d.logs.events) - 1
		for d.logs.events[at].Kind != calm {
			at--
		}
		if run, group := recovery(d.cfg, d.logs.events, at); len(run.missing)+len(group.missing) == 0 || over {
			return len(run.missing)+len(group.missing) == 0
		}
	}
}

func (d *driver) findLeader() {
	for _, e := range d.logs.events {
		for h := appHost; h <= standbyHost; h++ {
			if e.Kind == leads && e.Proc == d.hosts[h].proc {
				d.leader = h
			}
		}
	}
}

// place turns a fault's host into the lab's.
func (d *driver) place(h int) int {
	if d.leader == standbyHost && h <= standbyHost {
		return appHost + standbyHost - h
	}
	return h
}

func (d *driver) start(h int) {
	at := &d.hosts[h]
	at.lives++
	address := func(h int) string { return d.cfg.scheme + "://" + netlabtest.IP(h) + ":4242" }
	args := []string{
		"-logs", d.dir, "-seed", fmt.Sprint(d.workerSeed), "-largest", strconv.Itoa(d.largest),
		"-co-listen", address(h), "-co-peer-timeout", d.peerTimeout.String(),
	}
	if h == appHost || d.cfg.failover && h == standbyHost {
		// A small queue, so that a fault of a few seconds fills it.
		at.proc, args = fmt.Sprintf("app%d.%d", h, at.lives), append(args, "-co-max-queue", "512KiB")
	} else {
		at.proc = fmt.Sprintf("tile%d.%d", h, at.lives)
	}
	switch {
	case d.cfg.failover:
		args = append(args, "-failover", "-resigns="+strconv.FormatBool(d.script == nil), "-co-name", nodeName(h))
		for voter := 1; voter <= voterHosts; voter++ {
			args = append(args, "-co-join", address(voter))
		}
	case h == appHost:
		args = append(args, "-co-name", at.proc)
	default:
		args = append(args, "-co-name", at.proc, "-co-join", address(appHost))
	}
	if h == hosts { // and one tile with a backlog that overflows
		args = append(args, "-co-max-backlog", "128KiB")
	}
	if d.cfg.multicast {
		args = append(args, "-co-listen", "rsp://239.255.42.43:4243?interface=eth0")
	}
	env := "CO_INSECURE=true"
	if d.cfg.secret {
		env = "CO_SECRET=vT3kq8ZrW1xNc6HbJ0yLm5PdF9sGa2Ue"
	}
	cmd := netlabtest.Command(h, d.program, append(args, "-proc", at.proc)...)
	d.log(event{Kind: started, Proc: at.proc})
	portable := "CO_PORTABLE=" + os.Getenv("CO_PORTABLE")
	at.process = proctest.StartProgram(d.t, cmd.Path, []string{env, portable}, cmd.Args[1:]...)
}

// signal overlooks a process that has crashed: reap reports that.
func (d *driver) signal(h int, s syscall.Signal) { _ = syscall.Kill(d.hosts[h].process.Pid(), s) }

func (d *driver) kill(h int) {
	d.log(event{Kind: killed, Proc: d.hosts[h].proc})
	d.hosts[h].process.Kill()
	d.reap(h)
}

func (d *driver) reap(h int) {
	at := &d.hosts[h]
	code := at.process.Wait()
	d.log(event{Kind: exited, Proc: at.proc, N: int64(code), Text: at.process.Text()})
}

// strike does one fault from its start to its end. The table is its own in the hosts' packet filters.
func (d *driver) strike(f fault, table string) {
	time.Sleep(f.delay)
	f.host = d.place(f.host)
	at := &d.hosts[f.host]
	switch f.kind {
	case killVoters:
		for h := 1; h <= voterHosts; h++ {
			d.hosts[h].turn.Lock()
			defer d.hosts[h].turn.Unlock()
		}
	case killTile, killApp, restartTile, restartApp, freezeTile, freezeApp:
		at.turn.Lock()
		defer at.turn.Unlock()
	case unplug:
		at.cable.Lock()
		defer at.cable.Unlock()
	}
	where := fmt.Sprintf("host %d", f.host)
	d.log(event{Kind: struck, What: string(f.kind), Limit: f.length, Text: where})
	var dropped int64
	switch f.kind {
	case killTile, killApp:
		d.kill(f.host)
		time.Sleep(f.length)
		d.start(f.host)
	case killVoters:
		for h := 1; h <= voterHosts; h++ {
			d.kill(h)
		}
		time.Sleep(f.length)
		for h := 1; h <= voterHosts; h++ {
			d.start(h)
		}
	case restartTile, restartApp:
		d.signal(f.host, syscall.SIGTERM)
		d.reap(f.host)
		time.Sleep(f.length)
		d.start(f.host)
	case freezeTile, freezeApp:
		d.log(event{Kind: frozen, Proc: at.proc})
		d.signal(f.host, syscall.SIGSTOP)
		time.Sleep(f.length)
		d.signal(f.host, syscall.SIGCONT)
		d.log(event{Kind: thawed, Proc: at.proc})
	case unplug:
		d.run(exec.Command("ip", "link", "set", "p"+strconv.Itoa(f.host), "down"))
		time.Sleep(f.length)
		d.run(exec.Command("ip", "link", "set", "p"+strconv.Itoa(f.host), "up"))
	default:
		dropped = d.filter(f, table)
	}
	d.log(event{Kind: healed, What: string(f.kind), N: dropped, Text: where})
}

var counter = regexp.MustCompile(`packets (\d+)`)

// matches gives the packets that each host drops during a fault.
func (d *driver) matches(f fault) map[int]string {
	switch f.kind {
	case loss:
		return map[int]string{f.host: fmt.Sprintf("numgen random mod 100 < %d", f.percent)}
	case cutGroup:
		return map[int]string{f.host: "ip daddr 224.0.0.0/4"}
	}
	near, far := []int{d.leader}, []int{f.host}
	if slices.Contains(failoverKinds, f.kind) {
		far[0] = d.place(standbyHost)
		for h := standbyHost + 1; h <= hosts; h++ {
			if f.side&(1<<h) != 0 {
				near = append(near, h)
			} else {
				far = append(far, h)
			}
		}
	}
	matches := map[int]string{}
	deafen := func(to, from []int) {
		var addresses []string
		for _, h := range from {
			addresses = append(addresses, netlabtest.IP(h))
		}
		for _, h := range to {
			matches[h] = "ip saddr { " + strings.Join(addresses, ", ") + " }"
		}
	}
	if f.kind != cutToApp && f.kind != splitToLeader {
		deafen(far, near)
	}
	if f.kind != cutToTile && f.kind != splitToStandby {
		deafen(near, far)
	}
	return matches
}

// filter drops packets where they arrive, so that the sender gets no error, and returns how many.
func (d *driver) filter(f fault, table string) (dropped int64) {
	matches := d.matches(f)
	for h, match := range matches {
		d.run(netlabtest.Command(h, "nft", fmt.Sprintf(
			`table ip %s { chain in { type filter hook prerouting priority -450; iifname "eth0" %s counter drop; }; }`,
			table, match)))
	}
	time.Sleep(f.length)
	for h := range matches {
		listing := d.run(netlabtest.Command(h, "nft", "list table ip "+table))
		if count := counter.FindStringSubmatch(listing); count != nil {
			n, _ := strconv.ParseInt(count[1], 10, 64)
			dropped += n
		}
		d.run(netlabtest.Command(h, "nft", "delete table ip "+table))
	}
	return dropped
}

func (d *driver) run(cmd *exec.Cmd) string {
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Errorf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}
