package blob_test

import (
	"context"
	"math"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/host"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/blob"
)

// A link is a master and a replica on two nodes.
type link struct {
	t       *testing.T
	ctx     context.Context
	far     *co.Node
	master  *object.Master
	replica *object.Replica
}

func register(t *testing.T, value any, opts ...object.RegisterOption) *link {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	start := func(join ...string) *co.Node {
		n, err := co.Start(ctx, co.Config{Join: join})
		check(t, err)
		t.Cleanup(func() { _ = n.Close() })
		return n
	}
	near := start()
	master, err := object.Register(near, value, opts...)
	check(t, err)
	return &link{t: t, ctx: ctx, far: start(near.Addr()), master: master}
}

func (l *link) mapInto(into any, opts ...object.MapOption) (err error) {
	l.replica, err = object.Map(l.ctx, l.far, l.master.Ref(), into, opts...)
	return err
}

func (l *link) commit(opts ...object.CommitOption) error {
	return second(l.master.Commit(l.ctx, opts...))
}

func (l *link) sync() error { return second(l.replica.Sync(l.ctx, l.master.Version())) }

func smallChange(t *testing.T, d device.Device) {
	const n = 64 << 20 / 4
	var image blob.Blob[float32]
	check(t, image.Reshape(4096, 4096))
	c, l := open(t, d), register(t, &image)
	seen := newBlob[float32](t, c)
	check(t, l.mapInto(seen), seen.Data().Upload())
	if got := c.Transfers(); got.Uploads != 1 || got.BytesUploaded != 64<<20 {
		t.Fatalf("after Map: %+v", got)
	}
	// 4 KB each time: at once, in four versions far apart, and value by value.
	for _, change := range []struct{ versions, runs int }{{1, 1}, {4, 1}, {2, 512}} {
		before, places := c.Transfers(), change.versions*change.runs
		for place := range places {
			from := place*(n/places) + 77
			check(t, image.Data().Edit(from, from+1024/places, func(v []float32) {
				for i := range v {
					v[i] += float32(i) + 0.1
				}
			}))
			if (place+1)%change.runs == 0 {
				check(t, l.commit())
			}
		}
		check(t, l.sync(), seen.Data().Upload())
		got := c.Transfers().BytesUploaded - before.BytesUploaded
		if t.Logf("%+v: %d bytes", change, got); got < 4<<10 || got >= 64<<10 || c.Transfers().Downloads > 0 {
			t.Errorf("%+v: uploaded %d bytes; %+v", change, got, c.Transfers())
		}
	}
	want, err := image.Data().Values()
	check(t, err)
	deviceHolds(t, c, seen, want...)
}

type scene struct {
	Title string
	Image *blob.Blob[float32]
}

func commitSeesDevice(t *testing.T, d device.Device) {
	near, far := open(t, d), open(t, d)
	image, seen := filled(t, near, 1, 2, 3), newBlob[float32](t, far)
	check(t, near.Scale(image.Data(), 2), image.Diff().Set([]float32{1, 1, 1}))
	l := register(t, &scene{Image: image})
	check(t, l.mapInto(&scene{Image: seen}))
	deviceHolds(t, far, seen, 2, 4, 6)
	holds(t, seen.Diff(), 0, 0, 0)

	check(t, image.Update(), l.commit(), l.sync())
	deviceHolds(t, far, seen, 1, 3, 5)
	check(t, image.Update(), l.commit(object.OnlyRange("Image.Data", 1, 2)), l.sync())
	deviceHolds(t, far, seen, 1, 2, 5)

	version, before := l.master.Version()+1, near.Transfers()
	if check(t, l.commit(), l.commit()); l.master.Version() != version || near.Transfers() != before {
		t.Errorf("a current host: version %d, want %d; %+v", l.master.Version(), version, near.Transfers())
	}
	check(t, seen.Close(), near.Close())
	fails(t, l.sync(), blob.ErrHandle, "closed")
	fails(t, l.commit(), net.ErrClosed, "Image")
}

// randomVersions edits, grows, shrinks and empties a master, whose replica also computes in place.
func randomVersions(t *testing.T, d device.Device) {
	c, random := open(t, d), rand.New(rand.NewPCG(5, 6))
	image, seen := new(blob.Blob[float64]), newBlob[float64](t, c, 7)
	l := register(t, image)
	check(t, l.mapInto(seen))
	for range 200 {
		before := l.master.Version()
		for range 1 + random.IntN(3) {
			if random.IntN(4) == 0 {
				check(t, image.Reshape(random.IntN(4), random.IntN(300)))
			}
			from := random.IntN(image.Len() + 1)
			check(t, image.Data().Edit(from, min(from+random.IntN(30), image.Len()), func(v []float64) {
				for i := range v {
					v[i] = random.Float64()
				}
			}), l.commit())
		}
		if l.master.Version() > before && random.IntN(3) == 0 {
			check(t, c.AddScalar(seen.Data(), 1))
		}
		want, err := image.Data().Values()
		if check(t, err, l.sync()); !slices.Equal(seen.Shape(), image.Shape()) {
			t.Fatalf("the shape is %v, want %v", seen.Shape(), image.Shape())
		}
		deviceHolds(t, c, seen, want...)
		holds(t, seen.Data(), want...)
		check(t, c.Subtract(seen.Diff(), seen.Data()))
	}
}

func TestShapeThatDisagreesWithItsData(t *testing.T) {
	type loose struct {
		Shape []int
		Data  []float32
	}
	for _, bad := range []loose{
		{[]int{3}, []float32{7, 8}},
		{[]int{2}, []float32{7, 8, 9}},
		{[]int{2}, nil},
		{nil, []float32{7, 8}},
		{[]int{-1, -2}, []float32{7, 8}},
		{[]int{math.MaxInt, math.MaxInt, 2}, []float32{7, 8}}, // 2, if it wraps around
	} {
		c, value := open(t, host.Device()), loose{[]int{2}, []float32{1, 2}}
		l, seen := register(t, &value), newBlob[float32](t, c)
		check(t, l.mapInto(seen))
		value = bad
		check(t, l.commit())
		err := l.sync()
		fails(t, err, blob.ErrShape, "")
		fails(t, err, object.ErrType, "")
		fails(t, l.mapInto(seen), blob.ErrShape, "")
		var fresh *blob.Blob[float32]
		fails(t, l.mapInto(&fresh), blob.ErrShape, "")
		deviceHolds(t, c, seen, 1, 2)
	}
}

func TestBlobsWithoutAContextAndOfAnotherType(t *testing.T) {
	c := open(t, host.Device())
	image := filled(t, c, slices.Repeat([]float32{1}, 100)...)
	l := register(t, &map[string]*blob.Blob[float32]{"Image": image})
	var all map[string]*blob.Blob[float32]
	wide := struct{ Image *blob.Blob[float64] }{newBlob[float64](t, c)}
	check(t, l.mapInto(&all))
	first := l.replica
	check(t, l.mapInto(&wide), wide.Image.Data().Upload())
	check(t, image.Data().Edit(50, 51, func(v []float32) { v[0] = 2 }), l.commit(), l.sync(), second(first.Sync(l.ctx, object.Next)))

	want, wantWide := slices.Repeat([]float32{1}, 100), slices.Repeat([]float64{1}, 100)
	want[50], wantWide[50] = 2, 2
	holds(t, all["Image"].Data(), want...)
	deviceHolds(t, c, wide.Image, wantWide...)
	fails(t, all["Image"].Update(), blob.ErrHandle, "no context")
	fails(t, all["Image"].Data().Upload(), blob.ErrHandle, "no context")
}

func TestDamagedChangeLeavesASoundBlob(t *testing.T) {
	c, random := open(t, host.Device()), rand.New(rand.NewPCG(7, 8))
	old := slices.Repeat([]float32{1}, 40)
	image := filled(t, c, old...)
	plan, value, err := codec.Of(image)
	check(t, err)
	shadow, err := plan.NewShadow(value)
	check(t, err, image.Reshape(2, 19), image.Data().Edit(3, 5, func(v []float32) { v[0] = 2 }))
	change := buffer.Get(0)
	defer change.Release()
	check(t, second(shadow.Diff(change, value, nil)))
	applied := 0
	for range 5000 {
		damaged, seen := slices.Clone(change.B), filled(t, c, old...)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		_, into, err := codec.Of(seen)
		check(t, err, seen.Data().Upload())
		want := old
		if plan.Patch(damaged, into) == nil {
			applied++
			want, err = seen.Data().Values()
			check(t, err, seen.Diff().Set(want)) // which holds the length to the shape
		}
		if !slices.ContainsFunc(want, func(x float32) bool { return math.IsNaN(float64(x)) }) {
			deviceHolds(t, c, seen, want...)
		}
		check(t, seen.Close())
	}
	if applied == 0 || applied == 5000 {
		t.Errorf("%d of 5000 damaged changes were applied", applied)
	}
}

func TestCommitOfARangeAfterAReallocation(t *testing.T) {
	c := open(t, host.Device())
	image, seen := newBlob[float32](t, c, 1), newBlob[float32](t, c)
	l := register(t, image)
	check(t, l.mapInto(seen), image.Reshape(3), c.AddScalar(image.Data(), 1))
	check(t, l.commit(object.Only("Shape"), object.OnlyRange("Data", 0, 3)), l.sync())
	deviceHolds(t, c, seen, 1, 1, 1)
}

func TestABlobInAGraphKeepsItsContextAndReportsItsRanges(t *testing.T) {
	type volume struct{ Density, Alias, Other *blob.Blob[float32] }
	c := open(t, host.Device())
	v := volume{Density: newBlob[float32](t, c, 1000), Other: filled(t, c, 5)}
	v.Alias = v.Density
	l := register(t, &v, object.Graph())
	given := newBlob[float32](t, c)
	seen := volume{Density: given, Other: given} // which only one of them can keep
	check(t, l.mapInto(&seen, object.TrackChanges()), given.Data().Upload())
	if seen.Density != given || seen.Alias != given || seen.Other == given || seen.Other.Len() != 1 {
		t.Fatalf("the replica is %+v, and was given %p", seen, given)
	}
	before := c.Transfers().BytesUploaded
	check(t, v.Density.Data().Edit(3, 5, func(v []float32) { v[0], v[1] = 0.1, 0.1 }), l.commit(), l.sync(), given.Data().Upload())
	want := []object.Change{{Kind: object.Modified, Pointer: given, Path: "Data", Ranges: []object.Range{{From: 3, To: 5}}}}
	if got, bytes := slices.Collect(l.replica.Changes()), c.Transfers().BytesUploaded-before; !reflect.DeepEqual(got, want) || bytes != 8 {
		t.Errorf("the changes are %+v, and %d bytes were uploaded", got, bytes)
	}
}
