package barrier_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A setup is one way for nodes to talk.
type setup struct {
	name     string
	secret   string
	portable string
}

const secret = "a test's secret, long enough to be accepted"

var setups = []setup{
	{"plain", "", "0"},
	{"secret", secret, "0"},
	{"portable", "", "1"},
	{"portable secret", secret, "1"},
}

// A rig is a test under one setup.
type rig struct {
	*testing.T
	setup
	ctx context.Context
}

func everywhere(t *testing.T, test func(r rig)) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Setenv("CO_PORTABLE", s.portable)
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			test(rig{t, s, ctx})
		})
	}
}

// cluster starts every node of these tests.
func (r rig) cluster(n int, configure ...func(int, *co.Config)) []*co.Node {
	r.Helper()
	return cotest.Cluster(r.T, n, append(configure, func(_ int, cfg *co.Config) { cfg.Secret = r.secret })...)
}

// behind starts a node named "far" that reaches to through a proxy.
func (r rig) behind(to *co.Node, timeout time.Duration) (*co.Node, *nettrap.Proxy) {
	r.Helper()
	n := r.cluster(1, func(_ int, cfg *co.Config) { cfg.Name, cfg.PeerTimeout = "far", timeout })[0]
	proxy := nettrap.New(r.T, to.Addr())
	_, err := n.Connect(r.ctx, proxy.Addr())
	r.ok(err)
	return n, proxy
}

func (r rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) is(err error, wanted ...error) {
	r.Helper()
	for _, want := range wanted {
		if !errors.Is(err, want) {
			r.Fatalf("the error is %v; want it to match %q", err, want)
		}
	}
}

func (r rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func (r rig) create(n *co.Node, height int, opts ...barrier.Option) *barrier.Barrier {
	r.Helper()
	b, err := barrier.New(n, height, opts...)
	r.ok(err)
	return b
}

func (r rig) mapped(n *co.Node, ref object.Ref) *barrier.Barrier {
	r.Helper()
	b, err := barrier.Map(r.ctx, n, ref)
	r.ok(err)
	return b
}

// wall returns a master on node0, and a participant on each of n further nodes.
func (r rig) wall(n, height int, opts ...barrier.Option) (master *barrier.Barrier, tiles []*barrier.Barrier, nodes []*co.Node) {
	r.Helper()
	nodes = r.cluster(n + 1)
	master = r.create(nodes[0], height, opts...)
	for _, node := range nodes[1:] {
		tiles = append(tiles, r.mapped(node, master.Ref()))
	}
	return master, tiles, nodes
}

func (r rig) commit(master *barrier.Barrier, height int) object.Version {
	r.Helper()
	r.ok(master.SetHeight(height))
	v, err := master.Commit(r.ctx)
	r.ok(err)
	return v
}

func (r rig) sync(b *barrier.Barrier, to, want object.Version) {
	r.Helper()
	got, err := b.Sync(r.ctx, to)
	r.ok(err)
	r.equal(got, want)
}

// briefly is for a call that must still be waiting when its context ends.
func (r rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

// A call is an Enter on another goroutine.
type call struct {
	done  chan struct{}
	round barrier.Round
	err   error
}

func (r rig) start(b *barrier.Barrier) *call {
	c := &call{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.round, c.err = b.Enter(r.ctx)
	}()
	return c
}

// waiting starts an Enter, and returns once the master has counted it.
func (r rig) waiting(b *barrier.Barrier) *call {
	r.Helper()
	ctx, inside := waittest.Watch(r.ctx)
	c := rig{r.T, r.setup, ctx}.start(b)
	select {
	case <-inside:
	case <-c.done:
		r.Fatalf("Enter did not wait: %+v, %v", c.round, c.err)
	}
	barrier.Ping(r.ctx, b)
	return c
}

func (c *call) wait() error {
	<-c.done
	return c.err
}

// together enters with all of bs, and checks that they and the earlier calls leave in one round.
func (r rig) together(calls []*call, bs ...*barrier.Barrier) barrier.Round {
	r.Helper()
	for _, b := range bs {
		calls = append(calls, r.start(b))
	}
	for _, c := range calls {
		r.ok(c.wait())
		r.equal(c.round, calls[0].round)
	}
	r.equal(calls[0].round.Entered, len(calls))
	return calls[0].round
}
