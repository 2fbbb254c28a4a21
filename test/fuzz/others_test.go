package fuzz

import (
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

// Numbers belong to a link, so a third node that uses them reaches neither end of it.
func TestMessagesAboutOthersChangeNothing(t *testing.T) {
	w := newWorld(t)
	toMaster, toReplica := dialFake(w.ctx, t, w.node, 0), dialFake(w.ctx, t, w.honest, 0)
	for number := range 3 { // the honest subscription, participant and consumer are each number 1
		toMaster.send(control, 0x0303, fields(number))
		toMaster.send(control, 0x0302, fields(number))
		toMaster.send(control, 0x0402, fields(number, 1, 1, 0, 0))
		toMaster.send(control, 0x040C, fields(number, 1, 5))
		toMaster.send(control, 0x0405, fields(number))
		toMaster.send(control, 0x040A, fields(number, 128, "gone"))
		toMaster.send(control, 0x0504, fields(number))

		toReplica.send(control, 0x0307, fields(number, 2, difference))
		toReplica.send(control, 0x0308, fields(number, 1, 128, "gone"))
		toReplica.send(control, 0x0406, fields(number, 2, 1, 5))
		toReplica.send(control, 0x0407, fields(number, 1, 9, int64(1), 2, 0))
		toReplica.send(control, 0x040A, fields(number, 128, "gone"))
		toReplica.send(control, 0x0506, fields(number, 1, 1, word))
		toReplica.send(control, 0x050A, fields(number, 128, "gone"))
	}
	if !toMaster.settle(t) || !toReplica.settle(t) {
		t.Fatal("a link ended, so its later messages were not tried")
	}
	if v := got(w.replica.Sync(w.ctx, object.Head))(t); v != object.First {
		t.Errorf("the replica has moved to version %d", v)
	}
	for _, b := range []*barrier.Barrier{w.barrier, w.participant} {
		if v := got(b.Sync(w.ctx, object.Newest))(t); v != object.First || b.Height() != 2 {
			t.Errorf("a participant has moved to version %d with height %d", v, b.Height())
		}
	}
	w.wantService()
}
