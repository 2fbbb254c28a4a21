package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/object"
)

func init() {
	for _, objects := range []int{10_000, 100_000} {
		harness.Register(harness.Row{
			Name:  fmt.Sprint("growth/objects/", objects),
			About: fmt.Sprintf("%d objects registered, mapped, committed and closed, beside a tenth as many", objects),
			Sides: tenfold(objects, manyObjects),
			Figures: slices.Concat(
				linear("ms", "register", "map", "commit", "close", "CPU"), linear("MB", "master", "replica")),
			Timeout: 3 * time.Minute,
		})
	}
}

// objectCycles is how often the objects live and die. The last time counts, and the others warm up.
const objectCycles = 2

func manyObjects(t *harness.Trial, objects int) (harness.Values, error) {
	if t.Quick {
		objects /= 20
	}
	pair, err := startReady(t, crowdRole, team{size: 2}, objects)
	if err != nil {
		return nil, err
	}
	master, replica := pair[0], pair[1]
	var values harness.Values
	for range objectCycles {
		values = harness.Values{}
		if err := timeStage(values, "register", master); err != nil {
			return nil, err
		}
		for _, name := range []string{"map", "commit"} {
			if err := timeStage(values, name, master, replica); err != nil {
				return nil, err
			}
		}
		memory, err := ask[float64](master, replica)
		if err != nil {
			return nil, err
		}
		values["master"], values["replica"] = memory[0], memory[1]
		if err := timeStage(values, "close", master, replica); err != nil {
			return nil, err
		}
	}
	return values, harness.Stop(replica, master)
}

var crowdRole = splitRole("crowd", crowdMaster, crowdReplica)

func crowdMaster(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	await := awaitOthers(ctx, node, 1)
	values, masters := make([]item, r.Work), make([]*object.Master, r.Work)
	base := liveMemory()
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	register := func() (err error) {
		for i := 0; i < len(values) && err == nil; i++ {
			values[i] = newItem(i)
			masters[i], err = object.Register(node, &values[i], object.Name(values[i].Label))
		}
		return err
	}
	commit := func() error {
		for i, m := range masters {
			values[i].Number++
			if _, err := m.Commit(ctx); err != nil {
				return err
			}
		}
		return await()
	}
	closeAll := func() error {
		err := await() // the replicas go first
		for i := 0; i < len(masters) && err == nil; i++ {
			err = masters[i].Close()
		}
		return err
	}
	for range objectCycles {
		if err := playStages(parent, stage{"register", register}, stage{"map", await}, stage{"commit", commit}); err != nil {
			return err
		}
		if err := sendGrowth(parent, base); err != nil {
			return err
		}
		if err := playStages(parent, stage{"close", closeAll}); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

func crowdReplica(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	values, requests := make([]item, r.Work), make([]object.Request, r.Work)
	for i := range requests {
		requests[i] = object.Request{Ref: object.Named(newItem(i).Label), Into: &values[i]}
	}
	base := liveMemory()
	if err := parent.Send(true); err != nil {
		return err
	}
	var replicas []*object.Replica
	mapAll := func() (err error) {
		if replicas, err = object.MapAll(ctx, node, requests); err != nil {
			return err
		}
		return endStage(ctx, node)
	}
	sync := func() error {
		for _, replica := range replicas {
			if _, err := replica.Sync(ctx, object.Next); err != nil {
				return err
			}
		}
		return endStage(ctx, node)
	}
	closeAll := func() error {
		for _, replica := range replicas {
			if err := replica.Close(); err != nil {
				return err
			}
		}
		return endStage(ctx, node)
	}
	for range objectCycles {
		clear(values)
		if err := playStages(parent, stage{"map", mapAll}, stage{"commit", sync}); err != nil {
			return err
		}
		for i, got := range values {
			want := newItem(i)
			if want.Number++; got != want {
				return fmt.Errorf("got %+v in place of %+v", got, want)
			}
		}
		if err := sendGrowth(parent, base); err != nil {
			return err
		}
		if err := playStages(parent, stage{"close", closeAll}); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}
