package coproc

import (
	"context"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestSharesFillAPartlyUsedDeviceFirst(t *testing.T) {
	h := declared(t, t.TempDir(), cards(3)...)
	whole := acquired(t, h, Request{})
	acquired(t, h, Request{Share: 0.5, Owner: "half"})
	whole.Release()
	acquired(t, h, Request{Share: 0.25, Owner: "quarter"})
	wantFree(t, h, 1, 0.25, 1)
	acquired(t, h, Request{Share: 0.5})
	wantFree(t, h, 0.5, 0.25, 1)
	wantError(t, errorOf(h.TryAcquire(Request{Count: 2})), ErrBusy)
	wantFree(t, h, 0.5, 0.25, 1)

	r := must(h.Report())
	if all, free := r.Instances(GPU); all != 3 || free != 1 {
		t.Errorf("%d of %d are free", free, all)
	}
	if got := r.Devices[1].Holders; len(got) != 2 || got[0] != (Holder{"half", os.Getpid(), 0.5}) || got[1] != (Holder{"quarter", os.Getpid(), 0.25}) {
		t.Errorf("holders are %v", got)
	}
}

func TestEqualSharesFitOneDevice(t *testing.T) {
	for _, n := range []int{3, 7, 10} {
		h := declared(t, t.TempDir(), card())
		for range n {
			must(h.TryAcquire(Request{Share: 1 / float64(n)}))
		}
		wantError(t, errorOf(h.TryAcquire(Request{Share: 1 / float64(n)})), ErrBusy)
	}
}

func TestRequestsChooseDevices(t *testing.T) {
	fast := card()
	fast.Key, fast.PeakFLOPS = "fast", 200e9
	h := declared(t, t.TempDir(), Device{Kind: "fpga"}, Device{Kind: OpenCL, PeakFLOPS: 900e9}, card(), fast)
	for want, r := range map[string]Request{"fast": {}, "fpga:0": {Kind: "fpga"}, "opencl:0": {Kind: OpenCL}, "cuda:0": {Keys: []string{"cuda:0"}}} {
		l := acquired(t, h, r)
		if got := l.Devices(); len(got) != 1 || got[0].Key != want || l.Share() != 1 {
			t.Errorf("%+v got %v, want %s", r, got, want)
		}
		l.Release()
	}
	for _, r := range []Request{{Kind: GPU, Count: 3}, {Count: 4}, {Kind: "tpu"}, {Keys: []string{"other"}}, {Kind: HostMemory, Count: 2}} {
		wantError(t, errorOf(h.Acquire(within(t, proctest.Limit), r)), ErrNoDevice)
	}
}

func TestAcquireWaits(t *testing.T) {
	dir := t.TempDir()
	h, other := declared(t, dir, cards(2)...), declared(t, dir, cards(2)...)
	held := acquired(t, other, Request{})
	wantError(t, errorOf(h.Acquire(within(t, 50*time.Millisecond), Request{Count: 2})), ErrBusy, context.DeadlineExceeded)
	wantFree(t, h, 0, 1)
	time.AfterFunc(30*time.Millisecond, held.Release)
	both := acquired(t, h, Request{Count: 2})
	wantError(t, held.Err(), net.ErrClosed)

	time.AfterFunc(30*time.Millisecond, func() { h.Close() })
	wantError(t, errorOf(h.Acquire(within(t, proctest.Limit), Request{})), net.ErrClosed)
	wantEnded(t, both, net.ErrClosed)
	wantFree(t, other, 1, 1)
}

func TestRivalsNeitherOverlapNorDeadlock(t *testing.T) {
	dir, ctx := t.TempDir(), within(t, proctest.Limit)
	used := map[string]*atomic.Int64{"cuda:0": {}, "cuda:1": {}, "cuda:2": {}}
	var rivals sync.WaitGroup
	for _, r := range []Request{{Count: 2}, {Count: 2}, {Count: 3}, {Count: 2, Share: 0.5}, {Share: 0.25}, {Share: 0.75}} {
		h := declared(t, dir, cards(3)...)
		rivals.Go(func() {
			for range 40 {
				l, err := h.Acquire(ctx, r)
				if err != nil {
					t.Error(err)
					return
				}
				quarters := int64(4 * l.Share())
				for _, d := range l.Devices() {
					if used[d.Key].Add(quarters) > 4 {
						t.Errorf("%s is leased more than once", d.Key)
					}
				}
				time.Sleep(100 * time.Microsecond) // the work
				for _, d := range l.Devices() {
					used[d.Key].Add(-quarters)
				}
				l.Release()
			}
		})
	}
	rivals.Wait()
	wantFree(t, declared(t, dir, cards(3)...), 1, 1, 1)
}

func TestHostMemoryIsAlwaysThereAndNeverReported(t *testing.T) {
	h := declared(t, t.TempDir())
	acquired(t, h, Request{Kind: HostMemory})
	l := acquired(t, h, Usage{}.Request())
	if d, err := device.Of(l); err != nil || d.Info().API != device.Host || l.Devices()[0].Is(GPU) {
		t.Errorf("got %v, %v", l.Devices(), err)
	}
	wantFree(t, h)
	wantError(t, errorOf(h.TryAcquire(Request{})), ErrNoDevice)
	l.Release()
	wantError(t, errorOf(device.Of(l)), net.ErrClosed)
}

func TestBadInput(t *testing.T) {
	h := declared(t, t.TempDir(), card())
	open := func(devices ...Device) error { return errorOf(Open(Config{NoProbe: true, Declare: devices})) }
	for want, err := range map[string]error{
		"Count is -1":      errorOf(h.TryAcquire(Request{Count: -1})),
		"Share is 1.5":     errorOf(h.TryAcquire(Request{Share: 1.5})),
		"Share is NaN":     errorOf(h.TryAcquire(Request{Share: math.NaN()})),
		"exceed":           errorOf(h.TryAcquire(Request{Owner: strings.Repeat("x", 1<<20)})),
		"no Kind":          open(Device{}),
		"reserved":         open(Device{Kind: HostMemory}),
		`the key "a"`:      open(Device{Kind: "x", Key: "a"}, Device{Kind: "y", Key: "a"}),
		"CPUFLOPS":         errorOf(Open(Config{CPUFLOPS: -1})),
		"no lease":         errorOf(device.Of((*Lease)(nil))),
		"declared by hand": errorOf(device.Of(acquired(t, h, Request{}))),
		"peer is nil":      errorOf(AcquireOn(t.Context(), nil, Request{})),
		"node is nil":      h.Serve(nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
