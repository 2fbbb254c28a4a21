package coproc

import (
	"context"
	"iter"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestOnlyTheHolderReleasesALeaseOnAPeer(t *testing.T) {
	nodes, ctx := cotest.Cluster(t, 3), within(t, proctest.Limit)
	h := served(t, nodes[0], t.TempDir(), card())
	mine, theirs := cotest.Peer(t, nodes[1], nodes[0]), cotest.Peer(t, nodes[2], nodes[0])
	l := must(AcquireOn(ctx, mine, Request{}))
	number := lastNumber.Load()
	if got := must(ReportOf(ctx, theirs)).Devices[0].Holders; len(got) != 1 || got[0].Name != "node1" || l.Devices()[0].Key != "cuda:0" {
		t.Errorf("holders are %v", got)
	}
	if _, err := device.Of(l); err == nil || !strings.Contains(err.Error(), "node0") {
		t.Errorf("opening a peer's device gave %v", err)
	}
	wantError(t, errorOf(TryAcquireOn(ctx, theirs, Request{})), ErrBusy)
	wantError(t, errorOf(AcquireOn(ctx, theirs, Request{Count: 2})), ErrNoDevice)
	wantError(t, errorOf(AcquireOn(within(t, 30*time.Millisecond), theirs, Request{})), context.DeadlineExceeded)

	// Each process counts its leases from 1, so two nodes do use the same number.
	must(releaseCommand.Call(ctx, theirs, number))
	wantFree(t, h, 0)
	l.Release()
	wantEnded(t, l, net.ErrClosed)

	l = must(AcquireOn(ctx, theirs, Request{Share: 0.5}))
	wantFree(t, h, 0.5)
	l.Release()
	wantFree(t, h, 1)
}

func TestALeaseOnAPeerEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(h *Host, lender, holder *co.Node)
		cause error
	}{
		"with the host":   {func(h *Host, _, _ *co.Node) { h.Close() }, net.ErrClosed},
		"with the lender": {func(_ *Host, lender, _ *co.Node) { lender.Close() }, co.ErrPeerLost},
		"with the holder": {func(_ *Host, _, holder *co.Node) { holder.Close() }, net.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			nodes, dir := cotest.Cluster(t, 2), t.TempDir()
			h := served(t, nodes[0], dir, card())
			l := must(AcquireOn(t.Context(), cotest.Peer(t, nodes[1], nodes[0]), Request{}))
			c.end(h, nodes[0], nodes[1])
			wantEnded(t, l, c.cause)
			acquired(t, declared(t, dir, card()), Request{})
		})
	}
}

func TestAGrantThatCrossesItsCancellationIsFreed(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	h := served(t, nodes[0], t.TempDir(), card())
	p := cotest.Peer(t, nodes[1], nodes[0])
	for i := range 200 {
		l, _ := AcquireOn(within(t, time.Duration(i)*3*time.Microsecond), p, Request{})
		l.Release()
	}
	acquired(t, h, Request{})
}

func TestOnePeersLeasesAreBounded(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	served(t, nodes[0], t.TempDir())
	p := cotest.Peer(t, nodes[1], nodes[0])
	for range maxLoans {
		must(AcquireOn(t.Context(), p, Request{Kind: HostMemory}))
	}
	wantError(t, errorOf(AcquireOn(t.Context(), p, Request{Kind: HostMemory})), co.ErrOverloaded)
}

func TestWatchKeepsAReportCurrent(t *testing.T) {
	nodes, dir := cotest.Cluster(t, 2), t.TempDir()
	h, p := served(t, nodes[0], dir, cards(2)...), cotest.Peer(t, nodes[1], nodes[0])
	next, stop := iter.Pull2(Watch(within(t, proctest.Limit), p))
	defer stop()
	expect := func(want int) {
		t.Helper()
		r, err, _ := next()
		if _, free := r.Instances(CUDA); err != nil || free != want {
			t.Fatalf("%d are free, want %d: %v", free, want, err)
		}
	}
	expect(2)
	l := acquired(t, h, Request{})
	expect(1)
	acquired(t, declared(t, dir, cards(2)...), Request{}) // as another process would
	expect(0)
	l.Release()
	expect(1)

	if err := declared(t, dir).Serve(nodes[0]); err == nil {
		t.Error("a node serves two hosts")
	}
	h.Close()
	_, err, _ := next()
	wantError(t, err, ErrNotServed)
	wantError(t, errorOf(AcquireOn(t.Context(), p, Request{})), ErrNotServed)
	served(t, nodes[0], dir, card())
	if r := must(ReportOf(t.Context(), p)); len(r.Devices) != 1 {
		t.Errorf("the next host reports %v", r)
	}
}

func TestPlanJudgesEachPeer(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 4, func(_ int, cfg *co.Config) { cfg.PeerTimeout = 1500 * time.Millisecond })
	old := card()
	old.Driver = "1.1"
	served(t, nodes[1], t.TempDir(), old, card())
	served(t, nodes[2], t.TempDir(), old)
	app := App{Versions: []Version{{Name: "plain"}, {Name: "fast", Class: "cuda"}}}
	verdicts := map[string]Verdict{}
	for _, v := range app.Plan(within(t, proctest.Limit), nodes[0]) {
		verdicts[v.Peer.Name()] = v
	}
	good, weak, absent := verdicts["node1"], verdicts["node2"], verdicts["node3"]
	if len(verdicts) != 3 || good.Best.Name != "fast" || len(good.Rejected) != 0 || weak.Best.Name != "plain" || absent.Best != nil || len(absent.Rejected) != 2 {
		t.Fatalf("got %+v", verdicts)
	}
	wantError(t, weak.Rejected[0].Reason, ErrDriver)
	wantError(t, absent.Rejected[0].Reason, ErrNotServed)
	if got := must(AcquireOn(t.Context(), good.Peer, good.Usage.Request())).Devices(); got[0].Driver != "570.86.15" {
		t.Errorf("the plan's request got %v", got)
	}
}
