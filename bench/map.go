package main

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:    "map",
		About:   "10,000 small objects mapped by MapAll, beside one by one",
		Sides:   []harness.Side{{Name: "ours", Run: mapRun{}.measure}, {Name: "one by one", Run: mapRun{Singly: true}.measure}},
		Figures: []harness.Figure{{Name: "rate", Unit: "objects/ms", Beside: []string{"one by one"}, AtLeast: 10}},
	})
}

// A mapRun has two sets of objects: the first warms up, and the second is timed.
type mapRun struct {
	Singly  bool
	Objects int // in each set
}

type item struct {
	Number   int
	Label    string
	Position [3]float32
}

func newItem(i int) item { return item{i, fmt.Sprint("item/", i), [3]float32{float32(i), 1, 2}} }

func (r mapRun) measure(t *harness.Trial) (harness.Values, error) {
	if r.Objects = 10_000; t.Quick {
		r.Objects /= 20
	}
	pair, err := startRanks(t, mapRole, team{size: 2}, r)
	if err != nil {
		return nil, err
	}
	master, mapper := pair[0], pair[1]
	var took time.Duration
	if err := mapper.Recv(&took); err != nil {
		return nil, err
	}
	return harness.Values{"rate": float64(r.Objects) / took.Seconds() / 1e3}, harness.Stop(mapper, master)
}

var mapRole = splitRole("map", itemMaster, itemMapper)

func itemMaster(ctx context.Context, parent *harness.Parent, r rank[mapRun]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	for i := range 2 * r.Work.Objects {
		value := newItem(i)
		if _, err := object.Register(node, &value, object.Name(value.Label)); err != nil {
			return err
		}
	}
	return parent.Finish(node.Addr())
}

func itemMapper(ctx context.Context, parent *harness.Parent, r rank[mapRun]) error {
	node, err := r.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	if _, err := r.Work.mapSet(ctx, node, 0); err != nil {
		return err
	}
	took, err := r.Work.mapSet(ctx, node, r.Work.Objects)
	if err != nil {
		return err
	}
	return parent.Finish(took)
}

// mapSet times the mapping of a set, checks its values, and closes its replicas.
func (r mapRun) mapSet(ctx context.Context, node *co.Node, first int) (time.Duration, error) {
	values, requests := make([]item, r.Objects), make([]object.Request, r.Objects)
	for i := range requests {
		requests[i] = object.Request{Ref: object.Named(newItem(first + i).Label), Into: &values[i]}
	}
	start := time.Now()
	replicas, err := r.mapEach(ctx, node, requests)
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	for i, got := range values {
		if want := newItem(first + i); got != want {
			return 0, fmt.Errorf("got %+v in place of %+v", got, want)
		}
		if err := replicas[i].Close(); err != nil {
			return 0, err
		}
	}
	// This follows the unsubscriptions, so that none of them is left for the next set's time.
	_, err = object.Fetch(ctx, node, requests[0].Ref, new(item))
	return took, err
}

func (r mapRun) mapEach(ctx context.Context, node *co.Node, requests []object.Request) (replicas []*object.Replica, err error) {
	if !r.Singly {
		return object.MapAll(ctx, node, requests)
	}
	replicas = make([]*object.Replica, len(requests))
	for i, request := range requests {
		if replicas[i], err = object.Map(ctx, node, request.Ref, request.Into); err != nil {
			return nil, err
		}
	}
	return replicas, nil
}
