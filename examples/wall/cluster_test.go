package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
)

// A site is a lab whose hosts 2 to 5 run sshd. Launchers run on host 1.
type site struct {
	t             *testing.T
	wall, collage string
	ssh           string
	idle          map[int]string // the processes before any job
}

const siteHosts = "198.18.0.2,198.18.0.3,198.18.0.4,198.18.0.5"

// newSite returns nil outside the lab.
func newSite(t *testing.T, programs ...string) *site {
	for _, program := range append(programs, "ssh", "ssh-keygen", "/usr/sbin/sshd", "go") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program + " (apt-get install openssh-server openmpi-bin)")
		}
	}
	if !netlabtest.Inside(t, "--hosts", "5") {
		return nil
	}
	dir := t.TempDir()
	s := &site{t: t, wall: dir + "/wall", collage: dir + "/collage", ssh: "ssh -F " + dir + "/ssh_config"}
	setup := exec.Command("sh", "-ec", `go build -buildvcs=false -o "$0" . ../../cmd/collage; cd "$0"
mkdir -p /run/sshd # its empty chroot, which only the system's service would make
for k in 1 2 3 4 5; do echo "198.18.0.$k h$k"; done >hosts; echo '127.0.0.1 localhost' >>hosts
echo 'nameserver 127.0.0.1' >resolv.conf
for file in hosts resolv.conf; do mount --bind $file /etc/$file; done # in the lab's own mount namespace
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "198.18.0.*,h? $(cat host.pub)" >known_hosts
printf '%s\n' "IdentityFile $0/user" 'IdentityAgent none' "UserKnownHostsFile $0/known_hosts" \
	'StrictHostKeyChecking yes' 'KexAlgorithms curve25519-sha256' >ssh_config
printf '%s\n' "HostKey $0/host" "AuthorizedKeysFile $0/user.pub" 'PidFile none' 'StrictModes no' \
	'PasswordAuthentication no' 'PermitUserRC no' "SetEnv HOME=$0" >sshd_config`, dir)
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for host := 2; host <= 5; host++ {
		s.named(host, nil, "/usr/sbin/sshd", "-D", "-e", "-f", dir+"/sshd_config").Expect("Server listening")
	}
	s.idle = processes()
	return s
}

func (s *site) on(host int, env []string, command ...string) *process {
	cmd := netlabtest.Command(host, command[0], command[1:]...)
	return &process{proctest.StartProgram(s.t, cmd.Path, env, cmd.Args[1:]...), s.t}
}

// named is on, with the host's name hK. Launchers tell hosts apart by their names.
func (s *site) named(host int, env []string, command ...string) *process {
	return s.on(host, env, append([]string{"unshare", "--uts", "sh", "-c", `echo "$0" >/proc/sys/kernel/hostname; exec "$@"`, fmt.Sprint("h", host)}, command...)...)
}

func (s *site) run(env []string, args ...string) *process {
	return s.on(1, env, append([]string{s.collage, "run", "--ssh", s.ssh}, args...)...)
}

func (s *site) mpirun(env []string, args ...string) *process {
	return s.on(1, env, append([]string{"mpirun", "--allow-run-as-root", "--bind-to", "none", "--mca", "plm_rsh_agent", s.ssh}, args...)...)
}

// processes returns the command lines of the lab's live processes.
func processes() map[int]string {
	all := map[int]string{}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); len(line) > 0 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			all[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return all
}

func (s *site) becomesIdle() {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left := processes()
		maps.DeleteFunc(left, func(pid int, _ string) bool { return s.idle[pid] != "" })
		if len(left) == 0 {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("left behind: %v", left)
		}
	}
}

// running waits until the job shows frames, checks that it spans four hosts and that no
// command line has its secret, and returns the process of each rank.
func (s *site) running(p *process, rankVariable, secretVariable string) map[string]int {
	s.t.Helper()
	p.Expect(`frame +\d+`)
	ranks, hosts, all := map[string]int{}, map[string]bool{}, processes()
	for pid, line := range all {
		if !strings.HasPrefix(line, s.wall) {
			continue
		}
		raw, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		env := map[string]string{}
		for entry := range strings.SplitSeq(string(raw), "\x00") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		secret := env[secretVariable]
		if len(secret) < 32 || strings.Contains(fmt.Sprint(all, p.Text()), secret) {
			s.t.Errorf("the secret %q is short, printed or on a command line: %v", secret, all)
		}
		host, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
		ranks[env[rankVariable]], hosts[host] = pid, true
	}
	if len(ranks) != 4 || len(hosts) != 4 {
		s.t.Fatalf("ranks %v on hosts %v", ranks, hosts)
	}
	return ranks
}

func (s *site) command(hosts, model, frames string) []string {
	return []string{"-H", hosts, s.wall, "-model", model, "-size", "40x90", "-grace", "30s", "-frames", frames}
}

func TestNetlabSSH(t *testing.T) {
	s := newSite(t)
	if s == nil {
		return
	}
	model := tetrahedron(t)
	for _, hosts := range []string{siteHosts, "localhost,root@198.18.0.2,[fd77::3],198.18.0.4", "198.18.0.2,localhost:2,198.18.0.3"} {
		s.run(nil, slices.Concat([]string{"--ssh", s.ssh + " -o HostKeyAlias=198.18.0.2"}, s.command(hosts, model, "10"))...).showed(model, 120, 90)
		s.becomesIdle()
	}
	forever := s.command(siteHosts, model, "0")

	p := s.run(nil, forever...)
	s.running(p, "CO_RANK", "CO_SECRET")
	p.Kill()
	s.becomesIdle()

	p = s.run([]string{"CO_SECRET=" + strings.Repeat("it's-$ecret", 4)}, forever...)
	tile, _ := os.FindProcess(s.running(p, "CO_RANK", "CO_SECRET")["2"])
	if err := tile.Kill(); err != nil {
		t.Fatal(err)
	}
	p.Expect(`rank 2 on 198.18.0.4 ended with exit code 137`)
	if code := p.Wait(); code != 137 {
		t.Errorf("exit code %d after a tile was killed", code)
	}
	s.becomesIdle()

	p = s.run(nil, forever...)
	s.running(p, "CO_RANK", "CO_SECRET")
	p.Signal(os.Interrupt)
	p.Expect("wrote frame")
	if code := p.Wait(); code != 130 || strings.Contains(p.Text(), "black") {
		t.Errorf("exit code %d after Ctrl-C, or a tile missed the last frame", code)
	}
	s.becomesIdle()

	// A silent program that ignores SIGTERM, more often than sshd takes logins at once.
	p = s.run(nil, "-H", "198.18.0.2:14", "--no-join", "--grace", "200ms", "sh", "-c", `trap '' TERM; echo up; sleep 600`)
	p.Expect(`(?s)(.*?up\n){14}`)
	p.Kill()
	s.becomesIdle()

	p = s.run(nil, "-H", "198.18.0.2", "--no-join", "printf", "<%s>", "", `it's "a" \`, "$HOME `id`;*", "a\nb")
	if p.Succeeds(); p.Stdout() != "[0 198.18.0.2] <><it's \"a\" \\><$HOME `id`;*><a\n[0 198.18.0.2] b>\n" {
		t.Errorf("the arguments arrived as %q", p.Stdout())
	}

	p = s.run(nil, "-H", "198.18.0.2,198.18.0.1", s.wall)
	p.Expect(`rank 1 could not be started on 198.18.0.1 \(exit code 255\): .*refused`)
	p.Wait()
	s.becomesIdle()
}

func TestNetlabRunBehindAFirewall(t *testing.T) {
	s := newSite(t)
	if s == nil {
		return
	}
	for host := 1; host <= 5; host++ {
		s.on(host, nil, "nft", "table inet t { chain c { type filter hook input priority 0; tcp flags syn / syn,ack tcp dport != { 22, 4242, 4300-4309 } drop; }; }").Succeeds()
	}
	model := tetrahedron(t)
	p := s.run(nil, slices.Concat([]string{"--listen", "tcp://:4242", "--timeout", "5s"}, s.command(siteHosts, model, "10"))...)
	p.Expect(`still waiting for rank 1 on 198.18.0.3 \(it has joined, but can't reach rank 0\).*--ports`)
	if code := p.Wait(); code != 4 || strings.Contains(p.Text(), "all have joined") {
		t.Errorf("exit code %d", code)
	}
	s.run(nil, slices.Concat([]string{"--ports", "4300-4309"}, s.command(siteHosts, model, "10"))...).showed(model, 120, 90)
	s.becomesIdle()
}

func TestNetlabBusyBoxStopsRanks(t *testing.T) {
	s := newSite(t, "busybox")
	if s == nil {
		return
	}
	// The lab has a mount namespace of its own, and so has the launcher.
	p := s.on(1, nil, "sh", "-ec", `mount --bind "$(command -v busybox)" /bin/sh; exec "$@"`, "sh",
		s.collage, "run", "-n", "2", "--no-join", "--grace", "200ms", "sh", "-c", `trap '' TERM; sleep 600 & sh --help 2>&1; wait`)
	p.Expect(`(?s)(.*?BusyBox v){2}`)
	p.Kill()
	s.becomesIdle()
}

func TestNetlabMPI(t *testing.T) {
	s := newSite(t, "mpirun")
	if s == nil {
		return
	}
	model := tetrahedron(t)
	// Rank 0 is on another host than mpirun, and then on the same one.
	for _, hosts := range []string{siteHosts, "198.18.0.2,198.18.0.1,198.18.0.3,198.18.0.4"} {
		a, b := s.mpirun(nil, s.command(hosts, model, "30")...), s.mpirun(nil, s.command(hosts, model, "30")...)
		a.showed(model, 120, 90)
		b.showed(model, 120, 90)
		s.becomesIdle()

		p := s.mpirun(nil, s.command(hosts, model, "0")...)
		s.running(p, "OMPI_COMM_WORLD_RANK", "OMPI_MCA_orte_precondition_transports")
		p.Kill()
		s.becomesIdle()
	}
	// Ranks beside mpirun have no daemon to stop them, and without output no SIGPIPE either.
	silent := s.mpirun(nil, "--oversubscribe", "-n", "2", "sh", "-c", `exec "$0" "$@" >log.$OMPI_COMM_WORLD_RANK 2>&1`,
		s.wall, "-model", model, "-frames", "0")
	s.on(1, nil, "sh", "-c", `until grep -qs ^frame "$0/log.0"; do sleep 0.1; done`, silent.Dir()).Succeeds()
	silent.Kill()
	s.becomesIdle()

	secret := []string{"CO_SECRET=" + strings.Repeat("secret", 6)}
	p := s.mpirun(secret, append([]string{"-x", "CO_SECRET"}, s.command(siteHosts, model, "0")...)...)
	s.running(p, "OMPI_COMM_WORLD_RANK", "CO_SECRET")
	p.Kill()
	s.becomesIdle()
}
