// Package network_test runs nodes as processes on networks that are odd, or that change.
package network_test

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/discovery"
	"github.com/collage/collage/internal/testutil/netlabtest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

const (
	secret = "CO_SECRET=4f1c0a7d9be2835566aa17c3d0e94b82"
	group  = "rsp://239.255.42.43:4243?interface=eth0"
)

func TestMain(m *testing.M) { proctest.Main(m, program) }

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// program is a node that may serve or follow a scene. It prints its address and its group's peers as they change.
func program() {
	var cfg co.Config
	cfg.RegisterFlags(flag.CommandLine)
	serve, follow := flag.Int("serve", 0, "bytes in each commit"), flag.Bool("follow", false, "")
	announce, discover, on := flag.Bool("announce", false, ""), flag.Bool("discover", false, ""), flag.String("on", "", "")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	wall := discovery.Config{Cluster: "wall", Interfaces: strings.Fields(*on)}
	fmt.Println("starting")
	var node *co.Node
	if *discover {
		node = must(discovery.Start(ctx, cfg, wall))
	} else {
		node = must(co.Start(ctx, cfg))
	}
	if *announce {
		must(discovery.Announce(node, wall))
	}
	var scene []byte
	var master *object.Master
	if *serve > 0 {
		scene = make([]byte, *serve)
		master = must(object.Register(node, &scene, object.Name("scene")))
	}
	if *follow {
		go followScene(ctx, node)
	}
	for last := ""; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		now := "at " + node.Addr() + "\n"
		for _, g := range node.Stats().Groups {
			now += fmt.Sprintf("group of %d, %d evictions\n", g.Peers, g.Evictions)
		}
		for _, p := range node.Peers() {
			now += fmt.Sprintf("peer %s shares memory: %v\n", p.Name(), p.SharesMemory())
		}
		if now != last {
			last = now
			fmt.Print(now)
		}
		if master != nil {
			rand.Read(scene)
			must(master.Commit(ctx))
		}
	}
}

func followScene(ctx context.Context, node *co.Node) {
	for {
		began := time.Now()
		replica := must(object.Map(ctx, node, object.Named("scene"), new([]byte)))
		fmt.Printf("mapped in %d ms\n", time.Since(began).Milliseconds())
		v, err := replica.Sync(ctx, object.Next)
		for ; err == nil; v, err = replica.Sync(ctx, object.Next) {
			fmt.Println("version", v)
		}
		fmt.Println("lost:", err)
		replica.Close()
	}
}

// A lab has four hosts.
type lab struct {
	*testing.T
	hostsFiles map[int]string
}

// inLab returns nil outside the lab.
func inLab(t *testing.T, flags ...string) *lab {
	t.Parallel()
	if !netlabtest.Inside(t, flags...) {
		return nil
	}
	l := &lab{t, map[int]string{}}
	// No name is looked up outside. The lab has a mount namespace of its own.
	l.sh(`echo 'nameserver 127.0.0.1' >$0; mount --bind $0 /etc/resolv.conf`, filepath.Join(t.TempDir(), "resolv.conf"))
	return l
}

// sh runs a script beside the bridge.
func (l *lab) sh(script string, args ...string) string {
	l.Helper()
	out, err := exec.Command("sh", append([]string{"-ec", script}, args...)...).CombinedOutput()
	if err != nil {
		l.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// names gives the later processes of a host their own /etc/hosts.
func (l *lab) names(host int, lines string) {
	l.hostsFiles[host] = filepath.Join(l.TempDir(), "hosts")
	if err := os.WriteFile(l.hostsFiles[host], []byte("127.0.0.1 localhost\n"+lines+"\n"), 0o600); err != nil {
		l.Fatal(err)
	}
}

func (l *lab) start(host int, args string) *proctest.Process {
	const script = `[ -z "$0" ] || mount --bind "$0" /etc/hosts; exec "$@"`
	cmd := netlabtest.Command(host, "sh", append([]string{"-ec", script, l.hostsFiles[host], must(os.Executable())}, strings.Fields(args)...)...)
	return proctest.StartProgram(l.T, cmd.Path, []string{secret, fmt.Sprint("CO_NAME=h", host)}, cmd.Args[1:]...)
}

// deadEnd gives a host an interface that leads nowhere.
func (l *lab) deadEnd(host int, name, address string) {
	l.sh(`ip -n $0 link add $1 up type veth peer name $1-end; ip -n $0 link set $1-end up; ip -n $0 addr add $2 dev $1`, fmt.Sprint("h", host), name, address)
}

// remake gives host 1 a new eth0 with the same address, as reloading its driver does.
func (l *lab) remake() {
	l.sh(`ip link del p1; ip link add p1 master br0 up type veth peer name eth0 netns h1
		ip -n h1 addr add 198.18.0.1/24 dev eth0; ip -n h1 link set eth0 up; ip -n h1 route add 224.0.0.0/4 dev eth0
		for k in 2 3 4; do ip -n h$k neigh flush all; done`)
}

// filter adds a rule of nftables for what a host receives.
func (l *lab) filter(host int, rule string) {
	l.sh(`ip netns exec $0 nft "table inet test { chain in { type filter hook input priority 0; $1; }; }"`, fmt.Sprint("h", host), rule)
}

func address(p *proctest.Process) string { return p.Expect(`at (\S+)\n`)[0] }

// moves waits for n versions that p has not yet printed.
func moves(p *proctest.Process, n int) {
	p.Skip()
	for range n {
		p.Expect(`version \d+\n`)
	}
}
