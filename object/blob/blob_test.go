package blob_test

import (
	_ "embed"
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/host"
	"github.com/collage/collage/object/blob"
)

// followsModel does random things to two blobs, and the same to four slices.
func followsModel[T blob.Float](t *testing.T, d device.Device) {
	c, random := open(t, d), rand.New(rand.NewPCG(1, 2))
	n := 100
	a, b := newBlob[T](t, c, n), newBlob[T](t, c, n)
	blocks := []blob.Block[T]{a.Data(), a.Diff(), b.Data(), b.Diff()}
	models := [][]T{make([]T, n), make([]T, n), make([]T, n), make([]T, n)}
	each := func(f func(i int)) {
		for i := range n {
			f(i)
		}
	}
	for range 2000 {
		x, y, z, s := random.IntN(4), random.IntN(4), random.IntN(4), random.Float64()*2-1
		switch random.IntN(10) {
		case 0:
			each(func(i int) { models[x][i] = T(random.NormFloat64()) })
			check(t, blocks[x].Set(models[x][:n]))
		case 1:
			from := random.IntN(n + 1)
			part := models[x][from : from+random.IntN(n-from+1)]
			for i := range part {
				part[i] = T(s)
			}
			check(t, blocks[x].Edit(from, from+len(part), func(v []T) { copy(v, part) }))
		case 2:
			each(func(i int) { models[z][i] = models[x][i] + models[y][i] })
			check(t, c.Add(blocks[x], blocks[y], blocks[z]))
		case 3:
			each(func(i int) { models[x][i] -= models[y][i] })
			check(t, c.Subtract(blocks[x], blocks[y]))
		case 4:
			each(func(i int) { models[x][i] += T(s) })
			check(t, c.AddScalar(blocks[x], s))
		case 5:
			each(func(i int) { models[x][i] *= T(s) })
			check(t, c.Scale(blocks[x], s))
		case 6:
			each(func(i int) { models[0][i] -= models[1][i] })
			check(t, a.Update())
		case 7:
			if n = random.IntN(len(models[0]) + 10); n > len(models[0]) {
				for i := range models {
					models[i] = make([]T, n)
				}
			}
			check(t, a.Reshape(n), b.Reshape(n))
		case 8:
			check(t, blocks[x].Upload())
		default:
			holds(t, blocks[x], models[x][:n]...)
		}
	}
}

func counters(t *testing.T, d device.Device) {
	c := open(t, d)
	a, out := newBlob[float32](t, c, 1000), newBlob[float32](t, c, 1000)
	var want blob.Transfers
	step := func(name string, err error, up, down int64) {
		t.Helper()
		check(t, err)
		want.Uploads, want.BytesUploaded = want.Uploads+min(up, 1), want.BytesUploaded+up
		want.Downloads, want.BytesDownloaded = want.Downloads+min(down, 1), want.BytesDownloaded+down
		if got := c.Transfers(); got != want {
			t.Fatalf("%s: counters are %+v, want %+v", name, got, want)
		}
	}
	add := func() error { return c.Add(a.Data(), a.Data(), out.Data()) }
	step("zeros on the host", second(a.Data().Values()), 0, 0)
	step("zeros on the device", add(), 0, 0)
	step("set", a.Data().Set(make([]float32, 1000)), 0, 0)
	step("a stale device", add(), 4000, 0)
	step("both current, on the device", add(), 0, 0)
	step("both current, on the host", second(a.Data().Values()), 0, 0)
	step("a stale host", second(out.Data().Values()), 0, 4000)
	step("read again", second(out.Data().Values()), 0, 0)
	step("used again", out.Data().Upload(), 0, 0)
	step("edit", a.Data().Edit(10, 20, func([]float32) {}), 0, 0)
	step("the edit alone", add(), 40, 0)
	step("overwriting a stale host", out.Data().Set(make([]float32, 1000)), 0, 0)
	step("overwriting a stale device", add(), 0, 0)
}

func reshape(t *testing.T, d device.Device) {
	c := open(t, d)
	b := filled(t, c, 1, 2, 3, 4, 5, 6)
	data := b.Data()
	check(t, c.Scale(data, 2), b.Reshape(2, 2), c.AddScalar(data, 1), b.Reshape(3, 2))
	holds(t, data, 3, 5, 7, 9, 10, 12)
	if b.Cap() != 6 || c.Allocated() != 24 || c.Transfers().Uploads != 1 || !slices.Equal(b.Shape(), []int{3, 2}) {
		t.Errorf("within the capacity: room for %d, %d bytes held, %+v", b.Cap(), c.Allocated(), c.Transfers())
	}
	check(t, b.Reshape(7), c.AddScalar(data, 1))
	holds(t, data, 1, 1, 1, 1, 1, 1, 1)
	if b.Cap() != 7 || c.Allocated() != 28 {
		t.Errorf("beyond the capacity: room for %d, %d bytes held", b.Cap(), c.Allocated())
	}
}

func handles(t *testing.T, d device.Device) {
	c, other := open(t, d), open(t, d)
	good, foreign, closed := filled(t, c, 1), filled(t, other, 2), filled(t, c, 3)
	k, err := c.Compile(atLeast)
	check(t, err, closed.Data().Upload(), closed.Close(), closed.Close())
	filled(t, c, 4) // which must not take over the closed one's handle
	for text, h := range map[string]blob.Handle{
		"another context": foreign.Data(),
		"is closed":       closed.Data(),
		"no context":      new(blob.Blob[float32]).Data(),
		"has no context":  blob.Block[float32]{},
		"":                nil,
	} {
		fails(t, c.Add(good.Data(), h, good.Data()), blob.ErrHandle, text)
		fails(t, c.Subtract(good.Data(), blob.ReadOnly(h)), blob.ErrHandle, text)
		fails(t, c.Scale(h, 2), blob.ErrHandle, text)
		fails(t, c.AddScalar(h, 2), blob.ErrHandle, text)
		if h != nil {
			fails(t, c.Launch(k, 1, h, good.Data(), float32(0), uint32(1)), blob.ErrHandle, text)
		}
	}
	fails(t, second(closed.Data().Values()), blob.ErrHandle, "closed")
	fails(t, second(blob.Block[float32]{}.Values()), blob.ErrHandle, "no blob")
	fails(t, closed.Reshape(1), blob.ErrHandle, "closed")
	fails(t, c.Scale(blob.ReadOnly(good.Data()), 2), blob.ErrHandle, "ReadOnly")
	fails(t, other.Launch(k, 1), blob.ErrHandle, "kernel")
	fails(t, c.Launch(blob.Kernel{}, 1), blob.ErrHandle, "kernel")
	deviceHolds(t, c, good, 1)

	check(t, c.Scale(good.Data(), 2), c.Close())
	fails(t, second(good.Data().Values()), net.ErrClosed, "closed")
	fails(t, c.Scale(good.Data(), 2), net.ErrClosed, "closed")
	fails(t, second(blob.New[float32](c, 1)), net.ErrClosed, "closed")
	if check(t, good.Close()); c.Allocated() != 0 {
		t.Errorf("a closed context holds %d bytes", c.Allocated())
	}
	deviceHolds(t, other, foreign, 2)
}

func shapes(t *testing.T, d device.Device) {
	c := open(t, d)
	b := filled(t, c, 1, 2, 3, 4)
	for _, shape := range [][]int{{-1}, {-2, -2}, {0, -1}, {math.MaxInt, 2}, {1 << 16, 1 << 16, 1 << 16, 1 << 16}, make([]int, 33)} {
		fails(t, second(blob.New[float64](c, shape...)), blob.ErrShape, "")
		fails(t, b.Reshape(shape...), blob.ErrShape, "")
	}
	fails(t, c.Add(b.Data(), b.Data(), newBlob[float32](t, c, 3).Data()), blob.ErrShape, "argument 3 is [3]")
	fails(t, c.Subtract(b.Data(), newBlob[float32](t, c, 2, 2).Data()), blob.ErrShape, "[2 2]")
	fails(t, c.Subtract(b.Data(), newBlob[float64](t, c, 4).Data()), blob.ErrShape, "float64")
	fails(t, b.Data().Set([]float32{1}), blob.ErrShape, "needs 4 values, not 1")
	for _, r := range [][2]int{{-1, 2}, {3, 2}, {0, 5}} {
		fails(t, b.Data().Edit(r[0], r[1], nil), blob.ErrShape, "no values")
	}
	fails(t, b.Load(&blob.Transformer{Crop: 2}, blob.Datum{Channels: 1, Height: 1, Width: 3, Bytes: []byte{1, 2, 3}}), blob.ErrShape, "crop of 2")
	deviceHolds(t, c, b, 1, 2, 3, 4)
}

// small lets a real device run out, without taking all of its memory from other programs.
type small struct {
	device.Device
	device.Session
	left int // blocks
}

func (s *small) Open() (_ device.Session, err error) {
	s.Session, err = s.Device.Open()
	return s, err
}

func (s *small) Alloc(size int) (device.Memory, error) {
	if s.left == 0 {
		size = int(2 * s.Info().TotalMemory) // for the driver's own refusal
	}
	m, err := s.Session.Alloc(size)
	if err == nil {
		s.left--
	}
	return m, err
}

func (s *small) Free(m device.Memory) error {
	s.left++
	return s.Session.Free(m)
}

func exhaustion(t *testing.T, d device.Device) {
	if d.Info().TotalMemory > math.MaxInt/2 {
		t.Skip("no int is too large for this device")
	}
	runOut(t, open(t, &small{Device: d, left: 1}))
}

func runOut(t *testing.T, c *blob.Context) {
	a, b := filled(t, c, 1, 2), filled(t, c, 3, 4)
	check(t, c.Scale(a.Data(), 2))
	fails(t, c.Scale(b.Data(), 2), blob.ErrOutOfMemory, "8 bytes")
	fails(t, c.Add(a.Data(), a.Data(), b.Data()), blob.ErrOutOfMemory, "8 bytes")
	holds(t, a.Data(), 2, 4)
	check(t, a.Close(), c.Scale(b.Data(), 2))
	holds(t, b.Data(), 6, 8)
}

func TestFullDevice(t *testing.T) {
	d := host.Limited(12)
	c := open(t, d)
	fails(t, second(blob.New[float32](c, 4)), blob.ErrOutOfMemory, "16 bytes")
	runOut(t, c)
	if check(t, c.Close()); d.Info().FreeMemory != 12 {
		t.Errorf("%d of 12 bytes are free after Close", d.Info().FreeMemory)
	}
}

func TestEndedLeaseStopsWorkAndKeepsResults(t *testing.T) {
	h, err := coproc.Open(coproc.Config{Dir: t.TempDir(), NoProbe: true})
	check(t, err)
	defer h.Close()
	lease, err := h.TryAcquire(coproc.Request{Kind: coproc.HostMemory})
	check(t, err)
	c, err := blob.Open(lease)
	check(t, err)
	defer c.Close()
	b := filled(t, c, 1, 2)
	check(t, c.Scale(b.Data(), 2))
	lease.Release()
	fails(t, c.Scale(b.Data(), 2), lease.Err(), "lease")
	fails(t, b.Diff().Upload(), lease.Err(), "lease")
	holds(t, b.Data(), 2, 4)
	fails(t, second(blob.Open(lease)), lease.Err(), "lease")
	fails(t, second(blob.Open(nil)), nil, "no lease")
}

//go:embed testdata/at_least.ptx
var atLeastPTX string

var atLeast = blob.Source{
	Name: "at_least",
	PTX:  atLeastPTX,
	OpenCL: `kernel void at_least(global const float *source, global float *result, float level, uint count) {
		size_t i = get_global_id(0);
		if (i < count) result[i] = fmax(source[i], level);
	}`,
	Host: func(_ int, args []any) error {
		for i, x := range args[0].([]float32)[:args[3].(uint32)] {
			args[1].([]float32)[i] = max(x, args[2].(float32))
		}
		return nil
	},
}

func userKernel(t *testing.T, d device.Device) {
	c := open(t, d)
	k, err := c.Compile(atLeast)
	check(t, err)
	in, out := filled(t, c, -1, 5, 0, 7), filled(t, c, 9, 9, 9, 9)
	check(t, c.Launch(k, 3, blob.ReadOnly(in.Data()), out.Data(), float32(2), uint32(3)))
	holds(t, in.Data(), -1, 5, 0, 7)
	holds(t, out.Data(), 2, 5, 2, 9)
	if got := c.Transfers().Downloads; got != 1 {
		t.Errorf("%d downloads, want the result's alone", got)
	}
	fails(t, c.Launch(k, 3, in.Data(), out.Data(), float32(2), 3), nil, "argument 4 is of type int")
	fails(t, c.Launch(k, 3, in.Data(), out.Data()), nil, "at_least")
	fails(t, c.Launch(k, -1), nil, "threads, -1, is negative")
	fails(t, second(c.Compile(blob.Source{Name: "absent"})), nil, "absent")
	deviceHolds(t, c, out, 2, 5, 2, 9)
}

func TestFailedKernelLeavesTheHostsValues(t *testing.T) {
	c, halfway := open(t, host.Device()), errors.New("halfway")
	k, err := c.Compile(blob.Source{Host: func(_ int, args []any) error {
		args[0].([]float32)[0] = 99
		return halfway
	}})
	check(t, err)
	b := filled(t, c, 1, 2)
	fails(t, c.Launch(k, 2, b.Data()), halfway, "")
	holds(t, b.Data(), 1, 2)
	deviceHolds(t, c, b, 1, 2)
}

func goroutines(t *testing.T, d device.Device) {
	c := open(t, d)
	var blobs []*blob.Blob[float32]
	var running sync.WaitGroup
	for i := range 4 {
		b := filled(t, c, float32(i))
		blobs = append(blobs, b)
		running.Go(func() {
			for range 20 {
				if err := errors.Join(c.AddScalar(b.Data(), 1), b.Data().Edit(0, 1, func(v []float32) { v[0]++ })); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	for i, b := range blobs {
		holds(t, b.Data(), float32(i+40))
	}
}

func TestScatteredEditsTakeBoundedUploads(t *testing.T) {
	const n = 1 << 20
	c, random := open(t, host.Device()), rand.New(rand.NewPCG(3, 4))
	b, want := newBlob[float32](t, c, n), make([]float32, n)
	for range 20000 {
		i := random.IntN(n)
		want[i]++
		check(t, b.Data().Edit(i, i+1, func(v []float32) { v[0]++ }))
	}
	if deviceHolds(t, c, b, want...); c.Transfers().Uploads > 4096 {
		t.Errorf("%+v", c.Transfers())
	}
}
