//go:build unix

package faults

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/object"
)

func TestAFrozenReplicaStallsNoOther(t *testing.T) {
	t.Parallel()
	const limit = 2 * sceneSize
	r := newRig(t)
	app := r.start(co.Config{Limits: co.Limits{Queue: limit}})
	var sent, seen scene
	master := got(object.Register(app, &sent, object.Name("scene")))(r)
	frozen := proctest.Start(t, "replica", app.Addr())
	frozen.Expect("ready")
	healthy := got(object.Map(r.ctx, r.start(co.Config{Join: []string{app.Addr()}}), master.Ref(), &seen))(r)

	frozen.Signal(syscall.SIGSTOP)
	for range 24 { // more than the kernel's buffers take
		sent.Pixels = noise(sceneSize)
		version := got(master.Commit(r.ctx))(r)
		if got(healthy.Sync(r.ctx, object.Next))(r) != version || !bytes.Equal(seen.Pixels, sent.Pixels) {
			t.Fatalf("the healthy replica differs at version %d", version)
		}
	}
	// Still a peer, so it was not the timeout that set the master free.
	if p := app.Stats().Peers[0]; p.Name != "replica" || p.BytesQueued == 0 || p.BytesQueued > limit+sceneSize {
		t.Errorf("want a frozen peer with a full queue of %d bytes, got %+v", limit, p)
	}
	frozen.Kill()
}
