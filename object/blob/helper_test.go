package blob_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/cuda"
	"github.com/collage/collage/internal/gpu/device/host"
	"github.com/collage/collage/internal/gpu/device/opencl"
	"github.com/collage/collage/object/blob"
)

func TestHost(t *testing.T)   { suite(t, host.Device()) }
func TestOpenCL(t *testing.T) { onEach(t, opencl.Devices) }
func TestCUDA(t *testing.T)   { onEach(t, cuda.Devices) }

func onEach(t *testing.T, list func() ([]device.Device, error)) {
	devices, err := list()
	check(t, err)
	if len(devices) == 0 {
		t.Skip("no driver, or no device")
	}
	for i, d := range devices {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Log(d.Info().Name)
			suite(t, d)
		})
	}
}

// suite holds every device to Go's own arithmetic, and so to the host's results.
func suite(t *testing.T, d device.Device) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, device.Device)
	}{
		{"Float32", followsModel[float32]},
		{"Float64", followsModel[float64]},
		{"Counters", counters},
		{"Reshape", reshape},
		{"Handles", handles},
		{"Shapes", shapes},
		{"Exhaustion", exhaustion},
		{"Kernel", userKernel},
		{"Goroutines", goroutines},
		{"SmallChange", smallChange},
		{"Commit", commitSeesDevice},
		{"Versions", randomVersions},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, d) })
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func second[T any](_ T, err error) error { return err }

func fails(t *testing.T, err, class error, text string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, class, text)
	}
}

func open(t *testing.T, d device.Device) *blob.Context {
	t.Helper()
	c, err := blob.OpenDevice(d)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func newBlob[T blob.Float](t *testing.T, c *blob.Context, shape ...int) *blob.Blob[T] {
	t.Helper()
	b, err := blob.New[T](c, shape...)
	check(t, err)
	return b
}

func filled(t *testing.T, c *blob.Context, values ...float32) *blob.Blob[float32] {
	t.Helper()
	b := newBlob[float32](t, c, len(values))
	check(t, b.Data().Set(values))
	return b
}

func holds[T blob.Float](t *testing.T, b blob.Block[T], want ...T) {
	t.Helper()
	got, err := b.Values()
	check(t, err)
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	if !slices.Equal(got, want) {
		for i := range got {
			if got[i] != want[i] {
				t.Fatalf("value %d is %v, want %v", i, got[i], want[i])
			}
		}
	}
}

// deviceHolds reads the device's copy, whatever the host's is, by adding it to zeros.
func deviceHolds[T blob.Float](t *testing.T, c *blob.Context, b *blob.Blob[T], want ...T) {
	t.Helper()
	out := newBlob[T](t, c, b.Shape()...)
	check(t, c.Add(b.Data(), out.Data(), out.Data()))
	holds(t, out.Data(), want...)
	check(t, out.Close())
}
