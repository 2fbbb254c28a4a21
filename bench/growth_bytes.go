package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:  "growth/bytes",
		About: "an object of 2,000 MiB is mapped and wholly changed, beside one of 200 MiB",
		Sides: tenfold(2000<<20, manyBytes),
		Figures: slices.Concat(
			linear("ms", "register", "map", "commit", "CPU"), linear("MB", "master", "replica"),
			[]harness.Figure{{Name: "master peak", Unit: "sizes"}, {Name: "replica peak", Unit: "sizes", AtMost: 2.2}}),
		Timeout: 5 * time.Minute,
	})
}

// A volumeReport is what a process holds at the moment.
type volumeReport struct {
	Sum  uint32
	Peak float64
}

func manyBytes(t *harness.Trial, size int) (harness.Values, error) {
	if t.Quick {
		size /= 10
	}
	pair, err := startReady(t, bytesRole, team{size: 2}, size)
	if err != nil {
		return nil, err
	}
	master, replica := pair[0], pair[1]
	values := harness.Values{}
	warmPages(2 * size)
	if err := timeStage(values, "register", master); err != nil {
		return nil, err
	}
	for _, name := range []string{"map", "commit"} {
		warmPages(3 * size)
		if err := timeStage(values, name, master, replica); err != nil {
			return nil, err
		}
		reports, err := ask[volumeReport](master, replica)
		if err != nil {
			return nil, err
		}
		if reports[0].Sum != reports[1].Sum {
			return nil, fmt.Errorf("the replica after the %s: %w", name, errWrongBytes)
		}
		for i, who := range []string{"master", "replica"} {
			values[who], values[who+" peak"] = reports[i].Peak/1e6, reports[i].Peak/float64(size)
		}
	}
	return values, harness.Stop(replica, master)
}

// warmPages touches memory and hands it back to the kernel. Some virtual machines return free pages to
// their host within seconds, and keep a few at hand: only the large run would pay for fetching them.
func warmPages(size int) {
	pages := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		pages[i] = 1
	}
	debug.FreeOSMemory()
}

// report answers the parent's question, after it has called next.
func (v *volume) report(parent *harness.Parent, next func()) error {
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	sum := crc32.ChecksumIEEE(v.Data)
	next()
	peak, err := peakMemory()
	if err != nil {
		return err
	}
	return parent.Send(volumeReport{sum, peak})
}

var bytesRole = splitRole("bytes", bytesMaster, bytesReplica)

func bytesMaster(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	await, value := awaitOthers(ctx, node, 1), volume{random(r.Work, 1)}
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	var master *object.Master
	register := func() (err error) {
		master, err = object.Register(node, &value, object.Name("volume"))
		return err
	}
	commit := func() error {
		if _, err := master.Commit(ctx); err != nil {
			return err
		}
		return await()
	}
	if err := playStages(parent, stage{"register", register}, stage{"map", await}); err != nil {
		return err
	}
	change := func() { _, _ = rand.NewChaCha8([32]byte{2}).Read(value.Data) } // never fails
	if err := value.report(parent, change); err != nil {
		return err
	}
	if err := playStages(parent, stage{"commit", commit}); err != nil {
		return err
	}
	if err := value.report(parent, func() {}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func bytesReplica(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := parent.Send(true); err != nil {
		return err
	}
	var value volume
	var replica *object.Replica
	mapIt := func() (err error) {
		if replica, err = object.Map(ctx, node, object.Named("volume"), &value); err != nil {
			return err
		}
		return endStage(ctx, node)
	}
	sync := func() error {
		if _, err := replica.Sync(ctx, object.Next); err != nil {
			return err
		}
		return endStage(ctx, node)
	}
	for _, s := range []stage{{"map", mapIt}, {"commit", sync}} {
		if err := playStages(parent, s); err != nil {
			return err
		}
		if err := value.report(parent, func() {}); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
