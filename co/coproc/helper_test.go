package coproc

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, holderMain) }

// holderMain leases a card and keeps it: "local" one of two in CO_LEASE_DIR, or "remote ADDRESS" a peer's.
func holderMain() {
	ctx, cancel := context.WithTimeout(context.Background(), proctest.Limit)
	defer cancel()
	if os.Args[1] == "remote" {
		node := must(co.Start(ctx, co.Config{Join: os.Args[2:]}))
		must(AcquireOn(ctx, node.Peers()[0], Request{}))
	} else if _, err := must(Open(Config{NoProbe: true, Declare: cards(2)})).TryAcquire(Request{Owner: "child"}); err != nil {
		fmt.Println("result: busy", errors.Is(err, ErrBusy))
		return
	}
	fmt.Println("result: held")
	<-ctx.Done()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}

func card() Device {
	return Device{Kind: CUDA, Name: "card", Capability: 806, Driver: "570.86.15", TotalMemory: 8 << 30, PeakFLOPS: 100e9}
}

func cards(n int) []Device { return slices.Repeat([]Device{card()}, n) }

// declared opens a host that has these devices, whatever the machine has.
func declared(t *testing.T, dir string, devices ...Device) *Host {
	t.Helper()
	h, err := Open(Config{Dir: dir, NoProbe: true, Declare: devices, CPUFLOPS: 1e9})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { h.Close() })
	return h
}

func served(t *testing.T, n *co.Node, dir string, devices ...Device) *Host {
	t.Helper()
	h := declared(t, dir, devices...)
	if err := h.Serve(n); err != nil {
		t.Fatal(err)
	}
	return h
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func acquired(t *testing.T, h *Host, r Request) *Lease {
	t.Helper()
	l, err := h.Acquire(within(t, proctest.Limit), r)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantFree(t *testing.T, h *Host, want ...float64) {
	t.Helper()
	var got []float64
	for _, d := range must(h.Report()).Devices {
		got = append(got, d.Free)
	}
	if !slices.Equal(got, want) {
		t.Errorf("free shares are %v, want %v", got, want)
	}
}

func wantEnded(t *testing.T, l *Lease, cause error) {
	t.Helper()
	select {
	case <-l.Done():
		wantError(t, l.Err(), cause)
	case <-time.After(proctest.Limit):
		t.Fatal("the lease has not ended")
	}
}
