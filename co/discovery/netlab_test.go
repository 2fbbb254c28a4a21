package discovery

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/transport/secure"
)

const role = "CO_TEST_DISCOVERY_ROLE"

func TestMain(m *testing.M) {
	if args := strings.Split(os.Getenv(role), ","); len(args) == 3 {
		play(args[0], args[1], args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

// play is a process on a host of the lab. A head is announced, and any other node joins.
func play(name, cluster, key string) {
	node, cfg := co.Config{Name: name, Secret: key, Labels: map[string]string{"row": "2"}}, Config{Cluster: cluster}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	if strings.HasPrefix(name, "head") {
		node.Listen = []string{"tcp://:0"}
		must(Announce(must(co.Start(ctx, node)), cfg))
		time.Sleep(time.Minute) // until it is killed
		return
	}
	n, err := Start(ctx, node, cfg)
	if err != nil {
		fmt.Printf("failed, exposed=%v refused=%v: %v\n", errors.Is(err, secure.ErrExposed), errors.Is(err, secure.ErrRefused), err)
		return
	}
	for e := range n.Events(context.Background()) {
		fmt.Println(e.Kind, e.Peer.Name())
	}
}

func background(t *testing.T, cmd *exec.Cmd) *testlog.Log {
	log := new(testlog.Log)
	out := must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			fmt.Fprintln(log, lines.Text())
		}
	}()
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return log
}

func player(host int, name, cluster, key string) *exec.Cmd {
	cmd := netlabtest.Command(host, must(os.Executable()))
	cmd.Env = append(os.Environ(), role+"="+name+","+cluster+","+key)
	return cmd
}

func expect(t *testing.T, log *testlog.Log, text string) {
	t.Helper()
	if log.Await(patient(t), text) == "" {
		t.Fatalf("no %q in %q", text, log.Lines(""))
	}
}

func TestNetlabClustersDoNotMix(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "4") {
		return
	}
	// One secret for both, so that only the name keeps them apart.
	wall, cave := background(t, player(3, "tile", "wall", secret)), background(t, player(4, "tile", "cave", secret))
	head := player(1, "head-wall", "wall", secret)
	background(t, head)
	background(t, player(2, "head-cave", "cave", secret))
	expect(t, wall, "joined head-wall")
	expect(t, cave, "joined head-cave")

	_ = head.Process.Kill()
	expect(t, wall, "cannot join an announced node")
	background(t, player(2, "head-again", "wall", secret))
	expect(t, wall, "joined head-again")
	if len(wall.Lines("head-cave")) > 0 || len(cave.Lines("head-wall")) > 0 || len(cave.Lines("head-again")) > 0 {
		t.Errorf("the wall saw %q, and the cave %q", wall.Lines(""), cave.Lines(""))
	}
}

func TestNetlabFindingGrantsNothing(t *testing.T) {
	if !netlabtest.Inside(t, "--hosts", "3") {
		return
	}
	background(t, player(1, "head", "wall", secret))
	var outside, inside *Browser
	netlabtest.On(t, 2, func() {
		outside, inside = must(Browse(Config{Interfaces: []string{"eth0"}})), must(Browse(Config{Interfaces: []string{"lo"}}))
	})
	defer outside.Close()
	defer inside.Close()
	if n := awaitNodes(t, outside, 1)[0]; len(n.Addrs) != 1 || !strings.HasPrefix(n.Addrs[0], "tcp://"+netlabtest.IP(1)+":") {
		t.Errorf("found %+v", n)
	}
	none, wrong := background(t, player(2, "tile", "wall", "")), background(t, player(3, "tile", "wall", secret+"!"))
	expect(t, none, "failed, exposed=true")
	expect(t, wrong, "failed, exposed=false refused=true")
	if nodes := inside.Nodes(); len(nodes) > 0 {
		t.Errorf("a browser on loopback heard %v", nodes)
	}
}

// The daemons get a /run of their own, which hides the system's bus and Avahi from them.
const avahiScript = `set -e
mount -t tmpfs private /run
mkdir /run/avahi-daemon
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=/run/bus
dbus-daemon --config-file="$1/bus.conf" --fork --nopidfile >/dev/null 2>&1
avahi-daemon --file="$1/avahi.conf" --daemonize --no-drop-root --no-chroot --no-rlimits
exec avahi-browse --resolve --parsable --no-fail _collage._tcp`

func TestNetlabAvahiSeesANode(t *testing.T) {
	for _, tool := range []string{"dbus-daemon", "avahi-daemon", "avahi-browse"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("needs %s (apt-get install dbus avahi-daemon avahi-utils)", tool)
		}
	}
	if !netlabtest.Inside(t, "--hosts", "2") {
		return
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"bus.conf": `<busconfig><listen>unix:path=/run/bus</listen><policy context="default">
			<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`,
		"avahi.conf": "[server]\nuse-ipv6=no\nallow-interfaces=eth0\n[wide-area]\nenable-wide-area=no\n[publish]\ndisable-publishing=yes\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var n *co.Node
	netlabtest.On(t, 1, func() {
		n = start(t, co.Config{Name: "head", Listen: []string{"tcp://0.0.0.0:4242"}, Secret: secret, Labels: map[string]string{"row": "2"}})
		must(Announce(n, Config{Cluster: "wall"}))
	})
	avahi := background(t, netlabtest.Command(2, "unshare", "--mount", "sh", "-c", avahiScript, "sh", dir))
	// The whole record, which also shows that nothing of the secret is in it.
	instance := fmt.Sprintf("eth0;IPv4;head-%v;_collage._tcp;local", n.ID())
	expect(t, avahi, fmt.Sprintf(`=;%s;collage-%[2]v.local;%[3]s;4242;"label.row=2" "addr0=tcp://%[3]s:4242" "name=head" "id=%[2]v" "cluster=wall" "txtvers=1"`,
		instance, n.ID(), netlabtest.IP(1)))
	_ = n.Close()
	expect(t, avahi, "-;"+instance)
}
