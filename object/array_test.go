package object_test

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestAnArrayInAnAnyIsTheReplicasMemory(t *testing.T) {
	type vertex struct {
		Bone   uint8
		Normal struct{ X, Y, Z float32 }
	}
	nodes, vertices := cotest.Cluster(t, 2), make([]vertex, 1000)
	master, err := object.Register(nodes[0], &vertices)
	if err != nil {
		t.Fatal(err)
	}
	var value any
	replica, err := object.Map(t.Context(), nodes[1], master.Ref(), &value, object.TrackChanges())
	if err != nil {
		t.Fatal(err)
	}
	array, _ := object.ArrayOf(value)
	if array.Len != 1000 || array.Stride != 13 || array.Layout != "{Bone u8, Normal {X f32, Y f32, Z f32}}" {
		t.Fatalf("%d elements of %d bytes, %s", array.Len, array.Stride, array.Layout)
	}
	for path, want := range map[string]object.Field{"Normal": {Type: "f32", Count: 3, Offset: 1}, "Normal.Z": {Type: "f32", Count: 1, Offset: 9}} {
		if got, err := array.Field(path); got != want {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
	if _, err := array.Field(""); !errors.Is(err, object.ErrType) {
		t.Errorf("numbers of two types: %v", err)
	}
	if _, ok := object.ArrayOf([]any{1}); ok {
		t.Error("a list is taken for an array")
	}

	vertices[500].Normal.Y = 2
	version, err := master.Commit(t.Context())
	if err == nil {
		_, err = replica.Sync(t.Context(), version)
	}
	if want, _ := binary.Append(nil, binary.LittleEndian, vertices); err != nil || !slices.Equal(array.Data, want) {
		t.Errorf("the array does not follow: %v", err)
	}
	if got := slices.Collect(replica.Changes()); len(got) != 1 || !reflect.DeepEqual(got[0].Ranges, []object.Range{{From: 500, To: 501}}) {
		t.Errorf("the changes are %v", got)
	}
}
