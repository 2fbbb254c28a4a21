package elect_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/testutil/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*testing.T
	ctx context.Context
}

func newRig(t *testing.T) rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return rig{t, ctx}
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) says(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("the error is %v; want it to say %q", err, want)
	}
}

func (r rig) node(cfg co.Config, join ...*co.Node) *co.Node {
	r.Helper()
	for _, n := range join {
		cfg.Join = append(cfg.Join, n.Addr())
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(r.Output(), nil))
	}
	n, err := co.Start(r.ctx, cfg)
	r.ok(err)
	r.Cleanup(func() { _ = n.Close() })
	return n
}

func (r rig) join(n *co.Node, voters ...string) *elect.Election {
	r.Helper()
	e, err := elect.Join(r.ctx, n, "wall", voters...)
	r.ok(err)
	return e
}

func (r rig) lead(e *elect.Election, above uint64) *elect.Term {
	r.Helper()
	term, err := e.Lead(r.ctx)
	if r.ok(err); term.Epoch() <= above {
		r.Fatalf("the epoch %d is not above %d", term.Epoch(), above)
	}
	return term
}

// why waits until a Lead that gives up has that to say.
func (r rig) why(e *elect.Election, want string) {
	r.Helper()
	waittest.Eventually(r.T, "Lead to say: "+want, func() bool {
		ctx, cancel := context.WithTimeout(r.ctx, 5*time.Millisecond)
		defer cancel()
		_, err := e.Lead(ctx)
		if !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("Lead returned %v", err)
		}
		return strings.Contains(err.Error(), want)
	})
}

// The two others have joined only the leader, and have to find each other before it dies.
func TestTheNextLeadsWhenTheLeaderIsKilled(t *testing.T) {
	r, star := newRig(t), nettrap.NewStar(t, "standby", "tile")
	voters := []string{"tile", "app", "standby"}
	app, standby := r.join(star.App, voters...), r.join(star.Nodes[0], voters...)
	r.join(star.Nodes[1], "app", "standby", "tile")
	first := r.lead(app, uint64(time.Now().Add(-time.Minute).UnixMilli()))
	if r.lead(app, 0) != first {
		t.Error("a second Lead has made another term")
	}
	r.why(standby, `node "app" leads, with epoch`)
	cotest.Peer(t, star.Nodes[0], star.Nodes[1])
	star.Kill()
	r.lead(standby, first.Epoch())
	<-first.Done()
	r.why(app, `a majority is 2 of 3 voters, and it lacks "standby" and "tile"`)
}

func TestALeaderThatIsCutOffStepsDownBeforeTheNextLeads(t *testing.T) {
	r := newRig(t)
	cfg := func(name string) co.Config { return co.Config{Name: name, PeerTimeout: time.Second} }
	a, b := r.node(cfg("a")), r.node(cfg("b"))
	c, proxy := r.node(cfg("c"), b), nettrap.New(t, a.Addr())
	for _, n := range []*co.Node{b, c} {
		_, err := n.Connect(r.ctx, proxy.Addr())
		r.ok(err)
	}
	r.ok(a.Unlisten(a.Addr()))
	r.join(c, "a", "b", "c")
	first, next := r.lead(r.join(a, "a", "b", "c"), 0), r.join(b, "a", "b", "c")
	proxy.Freeze()
	r.lead(next, first.Epoch())
	select {
	case <-first.Done():
	default:
		t.Error("two lead")
	}
}

func TestResignHandsOver(t *testing.T) {
	r, nodes := newRig(t), cotest.Cluster(t, 2)
	elections := []*elect.Election{r.join(nodes[0], "node0", "node1"), r.join(nodes[1], "node0", "node1")}
	term := r.lead(elections[0], 0)
	for i := range 10 {
		var next *elect.Term
		led := waittest.Blocked(r.ctx, t, func(ctx context.Context) (err error) {
			next, err = elections[1-i%2].Lead(ctx)
			return err
		})
		r.ok(term.Resign(r.ctx))
		<-term.Done()
		if r.ok(<-led); next.Epoch() != term.Epoch()+1 {
			t.Fatalf("the epoch %d follows %d", next.Epoch(), term.Epoch())
		}
		r.ok(term.Resign(r.ctx)) // which is over, and ends no other
		term = next
	}
	r.ok(term.Resign(r.ctx)) // nobody waits
	term = r.lead(elections[0], term.Epoch())
	waiting := waittest.Blocked(r.ctx, t, func(ctx context.Context) error { _, err := elections[1].Lead(ctx); return err })
	r.ok(elections[1].Close())
	if err := <-waiting; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Lead returned %v", err)
	}
	<-term.Done()
	r.lead(r.join(nodes[1], "node0", "node1"), term.Epoch())
}

func TestEpochsRiseWhenAllVotersRestart(t *testing.T) {
	r := newRig(t)
	tile, epoch := r.node(co.Config{Name: "tile"}), uint64(0)
	for round := range 4 {
		if round == 2 { // as if the clocks had been a year ahead
			epoch += 3e10
			directory.Of(node.Of(tile)).Raise(`co:elect/"wall"`, epoch)
		}
		var nodes []*co.Node
		var e *elect.Election
		for _, name := range []string{"a", "b", "c"}[round%2:] {
			nodes = append(nodes, r.node(co.Config{Name: name}, tile))
			e = r.join(nodes[len(nodes)-1], "a", "b", "c")
		}
		epoch = r.lead(e, epoch).Epoch()
		for _, n := range nodes {
			r.ok(n.Close())
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	r := newRig(t)
	var log testlog.Log
	a := r.node(co.Config{Name: "a", Logger: log.Logger()})
	for want, args := range map[string][]string{
		`lack this node, whose name is "a"`: {"wall", "b", "c"}, `two voters have the name "b"`: {"wall", "b", "a", "b"},
		"the name is empty": {"", "a"}, "a voter: the name is empty": {"wall", "a", ""}, "lack this node": {"wall"},
	} {
		_, err := elect.Join(r.ctx, a, args[0], args[1:]...)
		r.says(err, want)
	}
	first, b := r.join(a, "a", "b", "c"), r.node(co.Config{Name: "b"}, a)
	_, err := elect.Join(r.ctx, a, "wall", "a")
	r.says(err, "has joined that election already")
	r.join(b, "a", "b", "c")
	term := r.lead(first, 0)

	// None of these disturbs the leader.
	_, err = r.join(r.node(co.Config{Name: "c"}, a), "a", "c").Lead(r.ctx)
	r.says(err, `the lists of voters differ: this node has ["a" "c"], and node "a" has ["a" "b" "c"]`)
	log.Await(r.ctx, "the lists of voters differ")
	_, err = r.join(r.node(co.Config{Name: "b"}, a), "a", "b", "c").Lead(r.ctx)
	r.says(err, `two voters have the name "b"`)
	_, err = r.join(r.node(co.Config{Name: "a"}, a), "a", "b", "c").Lead(r.ctx)
	r.says(err, `two voters have the name "a"`)
	if r.lead(first, 0) != term {
		t.Error("the term has ended")
	}
}

func TestOnlyThisPackageLinksRaft(t *testing.T) {
	for packages, want := range map[string]bool{".": true, "../../co ../../object/... ../../barrier ../../cmd/collage": false} {
		out, err := exec.Command("go", append([]string{"list", "-deps"}, strings.Fields(packages)...)...).Output()
		if errors.Is(err, exec.ErrNotFound) {
			t.Skip("needs the go command")
		}
		if err != nil || strings.Contains(string(out), "go.etcd.io/raft") != want {
			t.Errorf("%s: raft is linked: %v, want %v: %v", packages, !want, want, err)
		}
	}
}
