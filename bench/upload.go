package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/cuda"
	"github.com/collage/collage/internal/gpu/device/opencl"
	"github.com/collage/collage/object/blob"
)

const warmUploads = 5

var drivers = map[device.API]struct {
	devices func() ([]device.Device, error)
	bare    func(device.Session, device.Memory, []byte, func(upload func() error) error) error
}{
	device.CUDA:   {cuda.Devices, cuda.BareUpload},
	device.OpenCL: {opencl.Devices, opencl.BareUpload},
}

func init() {
	harness.Register(harness.Row{
		Name:   "upload",
		About:  "a whole blob to each CUDA and OpenCL device, beside the bare driver call",
		Expand: uploadRows,
	})
}

// An uploads is one side's work on one device.
type uploads struct {
	API           device.API
	Key, Name     string
	Bare          bool
	Values, Timed int
}

func uploadRows(t *harness.Trial) (rows []harness.Row, err error) {
	for _, api := range []device.API{device.CUDA, device.OpenCL} {
		// In a child, so that the other rows run without the drivers' threads.
		child := deviceLister.Start(t, api)
		var found []uploads
		if err := child.Recv(&found); err != nil {
			return nil, err
		}
		for i, ours := range found {
			bare := ours
			bare.Bare = true
			rows = append(rows, harness.Row{
				Name:    fmt.Sprintf("upload/%s%d (%s)", api, i, ours.Name),
				Sides:   []harness.Side{{Name: "ours", Run: ours.run}, {Name: "bare", Run: bare.run}},
				Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: []string{"bare"}, AtLeast: 0.9}},
			})
		}
		if err := harness.Stop(child); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

var deviceLister = harness.NewRole("device lister", func(_ context.Context, parent *harness.Parent, api device.API) error {
	devices, err := drivers[api].devices()
	if err != nil {
		return err
	}
	var found []uploads
	for _, d := range devices {
		info := d.Info()
		found = append(found, uploads{API: api, Key: info.Key, Name: info.Name})
	}
	return parent.Finish(found)
})

func (u uploads) run(t *harness.Trial) (harness.Values, error) {
	u.Values, u.Timed = 16<<20, 41
	if t.Quick {
		u.Values, u.Timed = 1<<20, 3
	}
	child := uploader.Start(t, u)
	var rate float64
	if err := child.Recv(&rate); err != nil {
		return nil, err
	}
	return harness.Values{"rate": rate}, harness.Stop(child)
}

var uploader = harness.NewRole("uploader", func(_ context.Context, parent *harness.Parent, u uploads) error {
	host, err := coproc.Open(coproc.Config{})
	if err != nil {
		return err
	}
	defer host.Close()
	lease, err := host.TryAcquire(coproc.Request{Kind: coproc.Kind(u.API), Keys: []string{u.Key}})
	if err != nil {
		return err
	}
	values := make([]float32, u.Values)
	for i := range values {
		values[i] = float32(i + 1)
	}
	var rate float64
	if u.Bare {
		rate, err = u.throughDriver(values)
	} else {
		rate, err = u.throughBlob(lease, values)
	}
	if err != nil {
		return err
	}
	return parent.Finish(rate)
})

// median times the uploads. Before each, change gives the first value a new number.
func (u uploads) median(change func(first float32) error, upload func() error) (float64, error) {
	var rates []float64
	for i := range warmUploads + u.Timed {
		if err := change(float32(i)); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := upload(); err != nil {
			return 0, err
		}
		rates = append(rates, megabytesPerSecond(4*int64(u.Values), time.Since(start).Nanoseconds()))
	}
	return harness.Quantile(rates[warmUploads:], 0.5), nil
}

func (u uploads) throughBlob(lease *coproc.Lease, values []float32) (float64, error) {
	c, err := blob.Open(lease)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	b, err := blob.New[float32](c, len(values))
	if err != nil {
		return 0, err
	}
	data := b.Data()
	if err := data.Set(values); err != nil {
		return 0, err
	}
	rate, err := u.median(func(first float32) error {
		values[0] = first
		return data.Edit(0, len(values), func(host []float32) { host[0] = first })
	}, data.Upload)
	if err != nil {
		return 0, err
	}
	if got, want := c.Transfers().BytesUploaded, 4*int64(len(values))*int64(warmUploads+u.Timed); got != want {
		return 0, fmt.Errorf("it uploaded %d bytes, want %d", got, want)
	}
	// Only a change on the device shows what the device has.
	if err := c.Scale(data, 2); err != nil {
		return 0, err
	}
	got, err := data.Values()
	if err == nil && !slices.EqualFunc(got, values, func(doubled, v float32) bool { return doubled == 2*v }) {
		err = errWrongBytes
	}
	return rate, err
}

func (u uploads) throughDriver(values []float32) (rate float64, err error) {
	driver := drivers[u.API]
	devices, err := driver.devices()
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(devices, func(d device.Device) bool { return d.Info().Key == u.Key })
	if i < 0 {
		return 0, fmt.Errorf("device %s is gone", u.Key)
	}
	session, err := devices[i].Open()
	if err != nil {
		return 0, err
	}
	defer session.Close()
	data := unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 4*len(values))
	memory, err := session.Alloc(len(data))
	if err != nil {
		return 0, err
	}
	err = driver.bare(session, memory, data, func(upload func() error) (err error) {
		rate, err = u.median(func(first float32) error { values[0] = first; return nil }, upload)
		return err
	})
	if err != nil {
		return 0, err
	}
	got := make([]byte, len(data))
	if err := session.Download(got, memory, 0); err != nil {
		return 0, err
	}
	if !bytes.Equal(got, data) {
		return 0, errWrongBytes
	}
	return rate, session.Free(memory)
}
