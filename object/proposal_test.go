package object_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestAReplicasCommitLeavesTheMastersOtherChanges(t *testing.T) {
	type value struct {
		Names        []string
		Few, Several []float32
	}
	nodes := cotest.Cluster(t, 2)
	sent := value{[]string{"a", "b"}, make([]float32, 2), make([]float32, 1000)}
	var mine value
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &mine, object.Writable())
	sent.Names, sent.Few, sent.Several = append(sent.Names, "c"), []float32{0, 5, 6}, append(sent.Several, 1)
	commit(t, m)
	mine.Names[0], mine.Few[0], mine.Several[0] = "A", 9, 9
	is(t, errors.Join(r.Commit(bounded(t)), errorOf(m.Sync(bounded(t), object.Next))), nil)
	if !slices.Equal(sent.Names, []string{"A", "b", "c"}) || !slices.Equal(sent.Few, []float32{9, 5, 6}) ||
		len(sent.Several) != 1001 || sent.Several[0] != 9 {
		t.Fatalf("the master has %q, %v and %d more", sent.Names, sent.Few, len(sent.Several))
	}
}

func TestAReplicasCommitThatGaveUpIsNeitherLostNorRepeated(t *testing.T) {
	type value struct {
		Locked bool
		Names  []string
	}
	app := start(t, co.Config{PeerTimeout: time.Minute})
	tile, proxy := behind(t, app, co.Config{PeerTimeout: time.Minute})
	var sent, mine value
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), &mine, object.Writable())
	proxy.Freeze()
	mine = value{true, []string{"a"}}
	is(t, untilItWaits(t, r.Commit), context.Canceled)
	mine.Locked = false
	is(t, untilItWaits(t, r.Commit), context.Canceled)
	proxy.Thaw()
	is(t, errors.Join(r.Commit(bounded(t)), errorOf(m.Sync(bounded(t), object.Head))), nil)
	if !reflect.DeepEqual(sent, mine) {
		t.Fatalf("the master has %+v, and the replica %+v", sent, mine)
	}
}
