package object_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/object"
)

func TestSyncMovesOnlyForward(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	for i, name := range []string{"on the master's node", "on a peer"} {
		t.Run(name, func(t *testing.T) {
			var sent, got frame
			m := register(t, nodes[0], &sent)
			r := mapped(t, nodes[i], m.Ref(), &got)
			syncs(t, r, object.Head, object.First)
			if v := commit(t, m); v != object.First {
				t.Fatalf("a commit without a change made version %d", v)
			}
			_, err := r.Sync(briefly(t), object.Next)
			is(t, err, context.DeadlineExceeded)

			count(t, m, &sent, 5)
			for _, step := range []struct{ to, want object.Version }{
				{object.Next, 2}, {4, 4}, {3, 4}, {object.Oldest, 4}, {object.Newest, 6}, {object.Head, 6},
			} {
				if syncs(t, r, step.to, step.want); got.Number != int(step.want)-1 {
					t.Fatalf("version %d holds number %d", step.want, got.Number)
				}
			}
			future := later(func() error { _, err := r.Sync(bounded(t), 8); return err })
			count(t, m, &sent, 3)
			if err := future(); err != nil || got.Number != 7 {
				t.Fatalf("number %d, %v at a version that was waited for", got.Number, err)
			}
		})
	}
}

func TestChangedIsReadyExactlyWhenSyncHasWork(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent, got frame
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got)
	changed := r.Changed()
	if len(changed) != 0 {
		t.Fatal("ready before any commit")
	}
	count(t, m, &sent, 2)
	<-changed
	syncs(t, r, object.Next, 2)
	<-changed
	<-r.Changed()
	syncs(t, r, object.Head, 3)
	if len(changed) != 0 {
		t.Fatal("ready with nothing left")
	}
	_ = m.Close()
	<-changed
	_, err := r.Sync(bounded(t), object.Head)
	is(t, err, object.ErrMasterGone)
}

type world struct {
	Tick   int
	Names  map[string][]int16
	Bodies []struct{ X, Y, Z float32 }
	Focus  *frame
}

func (w *world) edit(rng *rand.Rand) {
	switch w.Tick++; rng.IntN(6) {
	case 0:
		w.Names[fmt.Sprint(rng.IntN(8))] = make([]int16, rng.IntN(9))
	case 1:
		delete(w.Names, fmt.Sprint(rng.IntN(8)))
	case 2: // large enough for the bulk connection, so that small versions overtake it
		w.Bodies = make([]struct{ X, Y, Z float32 }, 1+rng.IntN(20_000))
		for i := range w.Bodies {
			w.Bodies[i].Y = rng.Float32()
		}
	case 3:
		w.Bodies[rng.IntN(len(w.Bodies))].X++
	case 4:
		w.Focus = &frame{Number: w.Tick, Title: strings.Repeat("t", rng.IntN(40))}
	default:
		w.Focus = nil
	}
}

// equal keeps the bodies from reflection, which is slow under the race detector.
func (w *world) equal(other world) bool {
	rest := *w
	rest.Bodies = nil
	bodies := other.Bodies
	other.Bodies = nil
	return slices.Equal(w.Bodies, bodies) && reflect.DeepEqual(rest, other)
}

func newWorld() *world {
	return &world{Names: map[string][]int16{}, Bodies: make([]struct{ X, Y, Z float32 }, 1)}
}

// Replicas map while commits go on, and replay the master's seed to know each version.
func TestEveryReplicaSeesEveryVersionOnceAndInOrder(t *testing.T) {
	const seed, last = 7, 300
	group := conntest.Group(t)
	for name, configure := range map[string]func(*testing.T, *co.Config){
		"tcp":       func(*testing.T, *co.Config) {},
		"secret":    func(_ *testing.T, cfg *co.Config) { cfg.Secret = "a test's secret, of 32 characters or more" },
		"pipe":      func(t *testing.T, cfg *co.Config) { cfg.Listen = []string{"pipe://objects-" + cfg.Name} },
		"multicast": func(_ *testing.T, cfg *co.Config) { cfg.Listen = []string{group} },
		"portable":  func(t *testing.T, _ *co.Config) { t.Setenv("CO_PORTABLE", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			ctx := bounded(t)
			nodes := cotest.Cluster(t, 3, func(_ int, cfg *co.Config) { configure(t, cfg) })
			sent, rng := newWorld(), rand.New(rand.NewPCG(seed, 0))
			m := register(t, nodes[0], sent, object.Name("world"))
			follow := func(n *co.Node) error {
				var got world
				r, err := object.Map(ctx, n, object.Named("world"), &got)
				want, rng := newWorld(), rand.New(rand.NewPCG(seed, 0))
				for ; err == nil; _, err = r.Sync(ctx, object.Next) {
					for want.Tick < int(r.Version())-1 {
						want.edit(rng)
					}
					if !got.equal(*want) {
						return fmt.Errorf("version %d differs from the master's", r.Version())
					}
					if r.Version() == last {
						return nil
					}
				}
				return err
			}
			var followers []func() error
			for v := 1; v < last; v++ {
				if v%50 == 1 {
					n := nodes[len(followers)%len(nodes)]
					followers = append(followers, later(func() error { return follow(n) }))
				}
				sent.edit(rng)
				commit(t, m)
			}
			for _, wait := range followers {
				if err := wait(); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestASmallEditOfALargeMeshCostsLittleOnTheWire(t *testing.T) {
	type vertex struct{ Position, Normal [3]float32 }
	var sent, got struct{ Vertices []vertex }
	sent.Vertices = make([]vertex, 50_000_000/24)
	app := start(t, co.Config{})
	tile, proxy := behind(t, app, co.Config{})
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), &got)

	before := proxy.Up() + proxy.Down()
	edited := sent.Vertices[1_000_000:][:4096/24+1]
	for i := range edited {
		edited[i] = vertex{[3]float32{1, 2, float32(i)}, [3]float32{4, 5, 6}}
	}
	syncs(t, r, commit(t, m), 2)
	cost := proxy.Up() + proxy.Down() - before
	t.Logf("%d bytes on the wire", cost)
	if cost < 4096 || cost >= 16_000 {
		t.Errorf("a 4 KB edit cost %d bytes", cost)
	}
	for i, v := range sent.Vertices {
		if got.Vertices[i] != v {
			t.Fatalf("vertex %d differs", i)
		}
	}
}

func TestAVersionThatDoesNotFitLeavesTheOneBefore(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent := frame{Number: 1}
	var got struct {
		Title  string
		Number int8
	}
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got)
	sent = frame{Title: "too much", Number: 300}
	commit(t, m)
	for _, to := range []object.Version{object.Next, object.Next, object.Newest} {
		v, err := r.Sync(bounded(t), to)
		if is(t, err, object.ErrType); v != object.First || got.Number != 1 || got.Title != "" || !strings.Contains(err.Error(), "Number") {
			t.Fatalf("version %d, %+v after %v", v, got, err)
		}
	}
	sent.Number = 100
	commit(t, m)
	if syncs(t, r, object.Newest, 3); got.Number != 100 || got.Title != "too much" {
		t.Fatalf("got %+v", got)
	}
}

func TestAFailedCommitMakesNoVersion(t *testing.T) {
	nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Limits.Message = 1000 })
	type link struct {
		Next *link
		Data []byte
	}
	var sent, got link
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got)
	sent.Next = &sent
	if v, err := m.Commit(bounded(t)); v != object.First || err == nil || !strings.Contains(err.Error(), "Next") {
		t.Fatalf("a cycle gave version %d, %v", v, err)
	}
	sent = link{Data: make([]byte, 2000)}
	_, err := m.Commit(bounded(t))
	is(t, err, co.ErrTooLarge)
	sent.Data = []byte("fits")
	commit(t, m)
	if syncs(t, r, object.Newest, 2); string(got.Data) != "fits" {
		t.Fatalf("got %+v", got)
	}
}

func TestSyncAppliesWhatHadArrivedBeforeTheMasterWent(t *testing.T) {
	for _, how := range []string{"master closed", "node closed", "node lost"} {
		t.Run(how, func(t *testing.T) {
			app := start(t, co.Config{})
			tile, proxy := behind(t, app, co.Config{})
			var sent, got, witnessed frame
			m := register(t, app, &sent, object.Name("frame"))
			r, witness := mapped(t, tile, m.Ref(), &got), mapped(t, tile, m.Ref(), &witnessed)
			sent.Pixels = randomPixels(1, 4<<20) // the end must not overtake it
			count(t, m, &sent, 3)
			switch how {
			case "master closed":
				_ = m.Close()
			case "node closed":
				_ = app.Close()
			default:
				syncs(t, witness, 4, 4)
				proxy.Close()
			}
			for v := range object.Version(3) {
				syncs(t, r, object.Next, v+2)
			}
			for _, to := range []object.Version{object.Next, object.Newest, object.Head, 9} {
				v, err := r.Sync(bounded(t), to)
				if is(t, err, object.ErrMasterGone); v != 4 || !strings.Contains(err.Error(), `"frame"`) {
					t.Fatalf("version %d, %v", v, err)
				}
			}
		})
	}
}

func TestCloseWakesBlockedCalls(t *testing.T) {
	for _, wholeNode := range []bool{false, true} {
		nodes := cotest.Cluster(t, 2)
		var sent, got, other frame
		m := register(t, nodes[0], &sent)
		mapped(t, nodes[1], m.Ref(), &got, object.MaxVersions(1))
		r := mapped(t, nodes[0], register(t, nodes[1], &frame{}).Ref(), &other)
		count(t, m, &sent, 1)
		sent.Number++
		committing := later(func() error { _, err := m.Commit(bounded(t)); return err })
		syncing := later(func() error { _, err := r.Sync(bounded(t), object.Next); return err })
		if wholeNode {
			mapping := later(func() error { _, err := object.Map(bounded(t), nodes[0], object.Named("never"), &frame{}); return err })
			_ = nodes[0].Close()
			is(t, mapping(), net.ErrClosed)
			_, err := object.Register(nodes[0], &frame{})
			is(t, err, net.ErrClosed)
		}
		for range 2 {
			if m.Close() != nil || r.Close() != nil {
				t.Fatal("Close failed")
			}
		}
		is(t, committing(), net.ErrClosed)
		is(t, syncing(), net.ErrClosed)
	}
}
