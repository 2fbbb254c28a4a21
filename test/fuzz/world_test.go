package fuzz

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func TestMain(m *testing.M) {
	// The fuzzing engine leaves a signal handler behind.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

// patience bounds each wait. The fuzzing engine gives up on an input after 10 s, and does not say where it hung.
const patience = 8 * time.Second

// The node's handles, in the order that newWorld makes them.
const (
	sceneHandle = iota + 1
	barrierHandle
	queueHandle
	groupHandle
	delegatedHandle
)

type scene struct {
	Frame  int
	Title  string
	Points []int32
	Tags   map[string]string
	Parts  []scene
}

func newScene() *scene {
	return &scene{1, "one", make([]int32, 24), map[string]string{"a": "b"}, []scene{{Title: "part"}}}
}

var echo = co.NewCommand[string, string]("echo")

// A world is a node with one of everything, and an honest peer that uses it.
type world struct {
	t    *testing.T
	ctx  context.Context
	node *co.Node

	value   *scene
	master  *object.Master
	barrier *barrier.Barrier
	queue   *queue.Master[int]

	honest      *co.Node
	toNode      *co.Peer
	copied      scene
	replica     *object.Replica
	participant *barrier.Barrier
	consumer    *queue.Consumer[int]
}

func newWorld(t *testing.T) *world {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	w := &world{t: t, ctx: ctx, value: newScene()}
	w.node, w.honest = w.start("node"), w.start("honest")
	echo.Handle(w.node, func(_ context.Context, _ *co.Peer, s string) (string, error) { return s, nil })
	object.HandlePush(w.node, "topic", func(_ context.Context, p object.Pushed) error { return p.Decode(new(scene)) })

	var group object.Group
	must(t, errors.Join(group.Add("left", newScene()), group.Add("right", newScene())))
	w.master = got(object.Register(w.node, w.value, object.Name("scene"), object.Keep(4)))(t)
	w.barrier = got(barrier.New(w.node, 2, barrier.Name("swap")))(t)
	w.queue = got(queue.New[int](w.node, queue.Name("work")))(t)
	got(object.Register(w.node, &group, object.Name("group")))(t)

	w.toNode = got(w.honest.Connect(ctx, w.node.Addr()))(t)
	w.replica = got(object.Map(ctx, w.honest, object.Named("scene"), &w.copied))(t)
	w.participant = got(barrier.Map(ctx, w.honest, object.Named("swap")))(t)
	w.consumer = got(queue.Map[int](ctx, w.honest, object.Named("work"), queue.Prefetch(0)))(t)
	return w
}

func (w *world) start(name string) *co.Node {
	n := got(co.Start(w.ctx, co.Config{
		Name: name, Listen: []string{"pipe://" + uuid.NewString()}, PeerTimeout: time.Minute, Spin: -1,
		Limits: co.Limits{Message: 16 << 20}, Logger: slog.New(slog.NewTextHandler(w.t.Output(), nil)),
	}))(w.t)
	w.t.Cleanup(func() {
		closed := make(chan error, 1)
		go func() { closed <- n.Close() }()
		select {
		case err := <-closed:
			must(w.t, err)
		case <-time.After(patience):
			w.t.Errorf("%s does not close", name)
		}
	})
	return n
}

// peer is what the node knows the fake as.
func (w *world) peer(f *fake) *co.Peer {
	for e := range w.node.Events(w.ctx) {
		if e.Peer.ID() == f.id {
			return e.Peer
		}
	}
	w.t.Fatal("the fake has not joined")
	return nil
}

// wantService checks that the honest peer gets a commit, a round, an item and an answer.
func (w *world) wantService() {
	t, ctx := w.t, w.ctx
	w.value.Frame++
	v := got(w.master.Commit(ctx))(t)
	if got(w.replica.Sync(ctx, v))(t); !reflect.DeepEqual(&w.copied, w.value) {
		t.Errorf("the replica is %+v, and the master %+v", w.copied, *w.value)
	}

	var rounds [2]barrier.Round
	var errs [2]error
	var both sync.WaitGroup
	for i, b := range []*barrier.Barrier{w.barrier, w.participant} {
		both.Go(func() { rounds[i], errs[i] = b.Enter(ctx) })
	}
	both.Wait()
	if must(t, errors.Join(errs[:]...)); rounds[0].Number != rounds[1].Number {
		t.Errorf("the two left the barrier in different rounds: %+v", rounds)
	}

	const last = -1
	must(t, w.queue.Push(ctx, last))
	for value := 0; value != last; {
		item := got(w.consumer.Next(ctx))(t)
		value = item.Value
		item.Done()
	}
	must(t, w.queue.Wait(ctx))

	if answer := got(echo.Call(ctx, w.toNode, "hello"))(t); answer != "hello" {
		t.Errorf("the echo is %q", answer)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func got[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return v
	}
}

func errorOf[T any](_ T, err error) error { return err }
