package coproc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// pretend returns a host with one card, on any machine. A real program calls coproc.Open(coproc.Config{}).
func pretend() (host *coproc.Host, done func()) {
	dir, err := os.MkdirTemp("", "leases")
	check(err)
	host, err = coproc.Open(coproc.Config{Dir: dir, NoProbe: true, CPUFLOPS: 1e9, Declare: []coproc.Device{
		{Kind: coproc.CUDA, Name: "Small", Capability: 705, TotalMemory: 4 << 30, PeakFLOPS: 100e9},
	}})
	check(err)
	return host, func() {
		host.Close()
		os.RemoveAll(dir)
	}
}

// A planner chooses a version for a worker, and leases what that version needs.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	worker, err := co.Start(ctx, co.Config{Name: "worker"})
	check(err)
	defer worker.Close()
	host, done := pretend()
	defer done()
	check(host.Serve(worker))

	planner, err := co.Start(ctx, co.Config{Join: []string{worker.Addr()}})
	check(err)
	defer planner.Close()
	app := coproc.App{
		Versions: []coproc.Version{{Name: "plain"}, {Name: "fast", Class: "cuda"}, {Name: "huge", Class: "big"}},
		Classes:  []coproc.Class{coproc.Spec{Name: "big", Kind: coproc.CUDA, MinMemory: 16 << 30}.Class()},
	}
	for _, v := range app.Plan(ctx, planner) {
		fmt.Println(v.Rejected)
		if v.Best == nil {
			continue
		}
		lease, err := coproc.AcquireOn(ctx, v.Peer, v.Usage.Request())
		check(err)
		fmt.Println(v.Peer.Name(), "runs", v.Best.Name, "on", lease.Devices()[0].Name, "and", v.Usage.AvgCPUs, "CPUs")
		lease.Release()
	}
	// Output:
	// [huge: too little memory: "Small" has 4096 MiB, needs 16384]
	// worker runs fast on Small and 0.5 CPUs
}

func ExampleHost_TryAcquire() {
	host, done := pretend()
	defer done()
	for range 3 {
		lease, err := host.TryAcquire(coproc.Request{Kind: coproc.GPU, Share: 0.5})
		if errors.Is(err, coproc.ErrBusy) || errors.Is(err, coproc.ErrNoDevice) {
			lease, err = host.TryAcquire(coproc.Request{Kind: coproc.HostMemory})
		}
		check(err)
		defer lease.Release()
		fmt.Println(lease.Devices()[0].Kind)
	}
	// Output:
	// cuda
	// cuda
	// host
}
