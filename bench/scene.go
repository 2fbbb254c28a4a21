package main

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

const sceneNodes = 100_000

func init() {
	byHand := func(name, about string, r sceneRun, atMost float64) {
		r.Nodes = sceneNodes
		figures := []harness.Figure{{Name: "frame", Unit: "ms", Beside: []string{"by hand"}, AtMost: atMost}, {Name: "commit", Unit: "ms"}}
		if !r.All {
			figures = append(figures, harness.Figure{Name: "copy", Unit: "× the value", AtMost: 3})
		}
		harness.Register(harness.Row{
			Name: "scene/" + name, About: about + ", beside comparing and copying by hand", Figures: figures,
			Sides: []harness.Side{{Name: "ours", Run: r.measure}, {Name: "by hand", Run: r.measureByHand}},
		})
	}
	byHand("graph/one", "a Graph of 100,000 nodes of which one changes", sceneRun{Graph: true}, 1.5)
	byHand("graph/all", "a Graph of 100,000 nodes that all move", sceneRun{Graph: true, All: true}, 6)
	byHand("graph/turn", "a Graph of 100,000 nodes whose matrices all change from end to end", sceneRun{Graph: true, All: true, Turn: true}, 6)
	byHand("graph/map", "a Graph with a map of 100,000 nodes of which one changes", sceneRun{Graph: true, Map: true}, 0.5)
	byHand("plain/one", "a tree of 100,000 nodes of which one changes", sceneRun{}, 0)
	byHand("plain/all", "a tree of 100,000 nodes that all change", sceneRun{All: true}, 0)
	byHand("plain/map", "a map of 100,000 nodes of which one changes", sceneRun{Map: true}, 0)
	byHand("plain/mapall", "a map of 100,000 nodes that all change", sceneRun{Map: true, All: true}, 0)

	bySize := func(name, about, peer string, r sceneRun, fewer int, atMost float64) {
		small := r
		small.Nodes = fewer
		harness.Register(harness.Row{
			Name: "scene/" + name, About: about,
			Sides: []harness.Side{{Name: "ours", Run: r.measure}, {Name: peer, Run: small.measure}},
			Figures: []harness.Figure{
				{Name: "frame", Unit: "ms", Beside: []string{peer}, AtMost: atMost},
				{Name: "commit", Unit: "ms", Beside: []string{peer}, AtMost: atMost},
				{Name: "register", Unit: "ms", Beside: []string{peer}},
				{Name: "map", Unit: "ms", Beside: []string{peer}},
			},
			Timeout: 2 * time.Minute,
		})
	}
	bySize("touched", "a Touched node among 100,000, beside one among 100", "100 nodes",
		sceneRun{Nodes: sceneNodes, Graph: true, Touched: true}, 100, 3)
	bySize("moved", "a node among 100,000 that gets another parent, with Touched, beside one among 200", "200 nodes",
		sceneRun{Nodes: sceneNodes, Graph: true, Touched: true, Move: true}, 200, 3)
	bySize("million", "a Graph of a million nodes of which one changes, beside 100,000", "100,000",
		sceneRun{Nodes: 10 * sceneNodes, Graph: true}, sceneNodes, 12)
}

// A sceneRun times frames one at a time: from the start of Commit to the end of the replica's Sync.
type sceneRun struct {
	Nodes, Frames                        int
	Graph, Map, All, Turn, Touched, Move bool
	Join                                 []string
}

// A sceneReport is what one process has seen.
type sceneReport struct {
	At    []int64   // when each commit began, or each Sync ended
	Spent []float64 // ms in each commit or walk
	Start float64   // ms in Register or Map
	Copy  float64   // the master's memory, in multiples of the value's
	Sum   uint32
}

// synced tells the master that the replica is ready for the next frame.
var synced = object.NewCommand[struct{}, struct{}]("synced")

func (r sceneRun) sized(t *harness.Trial) sceneRun {
	if r.Frames = 60; r.Touched {
		r.Frames = 4000
	}
	if t.Quick {
		r.Frames, r.Nodes = 6, min(r.Nodes, 2000)
	}
	return r
}

// warmMedian leaves out the first third of the frames.
func warmMedian(ms []float64) float64 { return harness.Quantile(ms[len(ms)/3:], 0.5) }

func millisecondsSince(start time.Time) float64 { return float64(time.Since(start)) / 1e6 }

func (r sceneRun) measure(t *harness.Trial) (harness.Values, error) {
	r = r.sized(t)
	master := sceneMaster.Start(t, r)
	var err error
	if r.Join, err = harness.Gather[string](master); err != nil {
		return nil, err
	}
	replica := sceneReplica.Start(t, r)
	seen, err := harness.Gather[sceneReport](master, replica)
	if err != nil {
		return nil, err
	}
	if seen[0].Sum != seen[1].Sum {
		return nil, fmt.Errorf("the replica at the end: %w", errWrongBytes)
	}
	frames := make([]float64, r.Frames)
	for i := range frames {
		frames[i] = float64(seen[1].At[i]-seen[0].At[i]) / 1e6
	}
	return harness.Values{
		"frame": warmMedian(frames), "commit": warmMedian(seen[0].Spent), "copy": seen[0].Copy,
		"register": seen[0].Start, "map": seen[1].Start,
	}, harness.Stop(replica, master)
}

func (r sceneRun) measureByHand(t *harness.Trial) (harness.Values, error) {
	walker := sceneWalker.Start(t, r.sized(t))
	var seen sceneReport
	if err := walker.Recv(&seen); err != nil {
		return nil, err
	}
	return harness.Values{"frame": warmMedian(seen.Spent)}, harness.Stop(walker)
}

var sceneMaster = harness.NewRole("scene master", func(ctx context.Context, parent *harness.Parent, r sceneRun) error {
	node, err := co.Start(ctx, co.Config{NoSharedMemory: true})
	if err != nil {
		return err
	}
	defer node.Close()
	options := []object.RegisterOption{object.Name("scene")}
	if r.Graph {
		options = append(options, object.Graph())
	}
	var report sceneReport
	empty := liveMemory()
	s := newScene(r)
	built, start := liveMemory(), time.Now()
	master, err := object.Register(node, s, options...)
	if err != nil {
		return err
	}
	report.Start = millisecondsSince(start)
	report.Copy = (liveMemory() - built) / (built - empty)
	ready := make(chan struct{}, 1)
	synced.Handle(master, func(context.Context, *co.Peer, struct{}) (struct{}, error) {
		ready <- struct{}{}
		return struct{}{}, nil
	})
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	nodes := s.nodes()
	for frame := 0; ; frame++ {
		select {
		case <-ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		if frame == r.Frames {
			report.Sum = s.sum()
			return parent.Finish(report)
		}
		var options []object.CommitOption
		if touched := s.edit(r, nodes, frame); r.Touched {
			options = append(options, object.Touched(touched...))
		}
		report.At, start = append(report.At, now()), time.Now()
		if _, err := master.Commit(ctx, options...); err != nil {
			return err
		}
		report.Spent = append(report.Spent, millisecondsSince(start))
	}
})

var sceneReplica = harness.NewRole("scene replica", func(ctx context.Context, parent *harness.Parent, r sceneRun) error {
	node, err := co.Start(ctx, co.Config{NoSharedMemory: true, Join: r.Join})
	if err != nil {
		return err
	}
	defer node.Close()
	var s sceneValue
	start := time.Now()
	replica, err := object.Map(ctx, node, object.Named("scene"), &s)
	if err != nil {
		return err
	}
	report := sceneReport{Start: millisecondsSince(start)}
	for {
		if err := synced.Send(ctx, replica, struct{}{}); err != nil {
			return err
		}
		if len(report.At) == r.Frames {
			report.Sum = s.sum()
			return parent.Finish(report)
		}
		if _, err := replica.Sync(ctx, object.Next); err != nil {
			return err
		}
		report.At = append(report.At, now())
	}
})

var sceneWalker = harness.NewRole("scene walker", func(_ context.Context, parent *harness.Parent, r sceneRun) error {
	s := newScene(r)
	twin, nodes := s.clone(), s.nodes()
	var report sceneReport
	for frame := range r.Frames {
		s.edit(r, nodes, frame)
		start := time.Now()
		s.copyTo(twin)
		report.Spent = append(report.Spent, millisecondsSince(start))
	}
	if s.sum() != twin.sum() {
		return fmt.Errorf("the copy at the end: %w", errWrongBytes)
	}
	return parent.Finish(report)
})
