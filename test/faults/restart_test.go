package faults

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

const sceneSize = 1 << 20 // large enough for the snapshot cache

type scene struct {
	Life   string
	Pixels []byte
	Work   object.Ref
}

// publish makes one master of each kind. Two lives have the same names, versions and sizes.
func publish(ctx context.Context, node *co.Node, life string) (stop func() error, err error) {
	work, err := queue.New[string](node, queue.Name("work"))
	if err != nil {
		return nil, err
	}
	var group object.Group
	if err := errors.Join(work.Push(ctx, life), group.Add("life", &life)); err != nil {
		return nil, err
	}
	members, err1 := object.Register(node, &group, object.Name("group"))
	swap, err2 := barrier.New(node, 2, barrier.Name("swap"))
	master, err3 := object.Register(node, &scene{life, noise(sceneSize), work.Ref()}, object.Name("scene"))
	return func() error {
		return errors.Join(work.Close(), members.Close(), swap.Close(), master.Close())
	}, errors.Join(err1, err2, err3)
}

// A view is what a tile has of one life.
type view struct {
	scene          scene
	member         string
	replica, group *object.Replica
	swap           *barrier.Barrier
	work           *queue.Consumer[string]
	item           queue.Item[string]
}

// view maps everything by name, and wants it to be of this life.
func (r rig) view(tile *co.Node, life string) *view {
	r.Helper()
	v, group := new(view), new(object.Group)
	r.ok(group.Add("life", &v.member))
	v.replica = got(object.Map(r.ctx, tile, object.Named("scene"), &v.scene, object.Writable()))(r)
	v.group = got(object.Map(r.ctx, tile, object.Named("group"), group))(r)
	v.swap = got(barrier.Map(r.ctx, tile, object.Named("swap")))(r)
	v.work = got(queue.Map[string](r.ctx, tile, object.Named("work")))(r)
	v.item = got(v.work.Pop(r.ctx))(r)
	if v.scene.Life != life || v.member != life || v.item.Value != life {
		r.Fatalf("in the %s life, the object is of %q, the group of %q and the item of %q",
			life, v.scene.Life, v.member, v.item.Value)
	}
	return v
}

func (r rig) wantTwoLivesApart(tile *co.Node, restart func()) {
	old := r.view(tile, "old")
	pixels := bytes.Clone(old.scene.Pixels)
	syncing := later(func() error { return errorOf(old.group.Sync(r.ctx, object.Next)) })
	entering := later(func() error { return errorOf(old.swap.Enter(r.ctx)) })
	restart()
	r.is("a waiting Sync", syncing(), object.ErrMasterGone)
	r.is("a waiting Enter", entering(), object.ErrMasterGone)

	// From here on the tile is linked to the new masters, so what is old could reach them.
	fresh := r.view(tile, "new")
	r.is("Sync", errorOf(old.replica.Sync(r.ctx, object.Newest)), object.ErrMasterGone)
	r.is("a group's Sync", errorOf(old.group.Sync(r.ctx, object.Newest)), object.ErrMasterGone)
	r.is("Enter", errorOf(old.swap.Enter(r.ctx)), object.ErrMasterGone)
	r.is("Pop", errorOf(old.work.Pop(r.ctx)), object.ErrMasterGone)
	if !bytes.Equal(old.scene.Pixels, pixels) || old.member != "old" || bytes.Equal(fresh.scene.Pixels, pixels) {
		r.Error("one life's values are in the other's replicas")
	}
	old.scene.Life = "edited"
	r.is("a replica's Commit", old.replica.Commit(r.ctx), object.ErrMasterGone)

	ref := old.replica.Ref()
	r.is("Fetch", errorOf(object.Fetch(r.ctx, tile, ref, new(scene))), object.ErrNotFound)
	r.is("Map with Held", errorOf(object.Map(r.ctx, tile, ref, &old.scene, object.Held())), object.ErrNotFound)
	r.is("a group's Map", errorOf(object.Map(r.ctx, tile, old.group.Ref(), new(object.Group))), object.ErrNotFound)
	r.is("a barrier's Map", errorOf(barrier.Map(r.ctx, tile, old.swap.Ref())), object.ErrNotFound)
	r.is("a queue's Map", errorOf(queue.Map[string](r.ctx, tile, old.scene.Work)), object.ErrNotFound)
	if errorOf(object.Map(r.ctx, tile, object.Named("scene").At(ref.Version), &old.scene, object.Held())) == nil {
		r.Error("a held version was mapped by name alone")
	}

	// The old entries count for nothing, and the old item's Done does not finish the new one.
	r.is("entering alone", errorOf(fresh.swap.Enter(r.briefly())), context.DeadlineExceeded)
	old.item.Done()
	r.ok(fresh.work.Close())
	again := got(queue.Map[string](r.ctx, tile, object.Named("work")))(r)
	if item := got(again.Next(r.ctx))(r); item.Value != "new" || item.Attempt != 2 {
		r.Errorf("the unfinished item came back as %+v", item)
	}
}

func TestARestartedMasterIsNotTheOldOne(t *testing.T) {
	t.Run("killed", func(t *testing.T) {
		r := newRig(t)
		dir := got(os.MkdirTemp("", "co"))(r) // t.TempDir is too long for a socket's path
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		address := connection.Description{Transport: "unix", Path: filepath.Join(dir, "app")}.String()
		app := proctest.Start(t, "app", address, "old")
		app.Expect("ready")
		r.wantTwoLivesApart(r.start(co.Config{Join: []string{address}}), func() {
			app.Kill()
			proctest.Start(t, "app", address, "new")
		})
	})
	// The link lasts, and with it the tile's cached snapshot.
	t.Run("registered again", func(t *testing.T) {
		r := newRig(t)
		app := r.start(co.Config{})
		stop := got(publish(r.ctx, app, "old"))(r)
		r.wantTwoLivesApart(r.start(co.Config{Join: []string{app.Addr()}}), func() {
			r.ok(stop())
			got(publish(r.ctx, app, "new"))(r)
		})
	})
}
