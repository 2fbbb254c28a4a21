package coproc

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
)

type fakeDevice struct {
	device.Device
	info device.Info
}

func (f *fakeDevice) Info() device.Info { return f.info }

func TestACardSeenTwiceIsOneDevice(t *testing.T) {
	viaCUDA := &fakeDevice{info: device.Info{API: device.CUDA, Key: "a", GPU: true, Capability: 900}}
	viaOpenCL := &fakeDevice{info: device.Info{API: device.OpenCL, Key: "a", GPU: true}}
	cpu := &fakeDevice{info: device.Info{API: device.OpenCL, Key: "b"}}
	broken := errors.New("broken")
	found, err := probe([]func() ([]device.Device, error){
		func() ([]device.Device, error) { return []device.Device{viaCUDA}, nil },
		func() ([]device.Device, error) { return nil, broken },
		func() ([]device.Device, error) { return []device.Device{cpu, viaOpenCL}, nil },
	})
	wantError(t, err, broken)
	h := declared(t, t.TempDir())
	h.instances = found
	viaCUDA.info.FreeMemory = 5
	r := must(h.Report())
	if gpus, _ := r.Instances(GPU); gpus != 1 || len(r.Devices) != 2 || r.Devices[0].Kind != CUDA || r.Devices[0].FreeMemory != 5 {
		t.Fatalf("got %+v", r)
	}
	for kind, want := range map[Kind]device.Device{"": viaCUDA, GPU: viaCUDA, CUDA: viaCUDA, OpenCL: viaOpenCL} {
		l := acquired(t, h, Request{Kind: kind})
		if got := must(device.Of(l)); got != want {
			t.Errorf("kind %q opens %v", kind, got.Info())
		}
		wantError(t, errorOf(h.TryAcquire(Request{Kind: CUDA})), ErrBusy)
		l.Release()
	}
	both := acquired(t, h, Request{Count: 2})
	if got := must(device.Of(both.On(1))); got != cpu {
		t.Errorf("the second device is %v", got.Info())
	}
	both.On(1).Release()
	wantFree(t, h, 1, 1)
}

func TestProbedCUDAAndOpenCLDevicesCanBeLeasedAndUsed(t *testing.T) {
	h := must(Open(Config{Dir: t.TempDir()}))
	defer h.Close()
	devices := must(h.Report()).Devices
	if len(devices) == 0 {
		t.Skip("this host has no CUDA or OpenCL device")
	}
	for _, d := range devices {
		for _, kind := range append([]Kind{d.Kind}, d.Also...) {
			r := Request{Kind: kind, Keys: []string{d.Key}}
			l := acquired(t, h, r)
			wantError(t, errorOf(h.TryAcquire(r)), ErrBusy)
			driver := must(device.Of(l))
			session, got := must(driver.Open()), make([]byte, 3)
			m := must(session.Alloc(3))
			err := errors.Join(session.Upload(m, 0, []byte{1, 2, 3}), session.Download(got, m, 0), session.Free(m), session.Close())
			if err != nil || !bytes.Equal(got, []byte{1, 2, 3}) || Kind(driver.Info().API) != kind {
				t.Errorf("%s through %s: %v, %v", d.Name, kind, got, err)
			}
			l.Release()
		}
	}
}

func TestProbedGPU(t *testing.T) {
	devices, err := Probe()
	gpus := slices.DeleteFunc(devices, func(d Device) bool { return !d.GPU })
	if len(gpus) == 0 {
		t.Skipf("this host has no GPU (the drivers' error: %v)", err)
	}
	for _, d := range gpus {
		t.Logf("%+v", d)
		if d.Name == "" || d.Key == "" || d.TotalMemory <= 0 || d.FreeMemory > d.TotalMemory || d.ClockMHz <= 0 || d.Multiprocessors <= 0 {
			t.Errorf("implausible: %+v", d)
		}
		if d.Kind != CUDA {
			if slices.ContainsFunc(gpus, func(c Device) bool { return c.Kind == CUDA && c.Name == d.Name && len(c.Also) == 0 }) {
				t.Errorf("%s is listed once for each API", d.Name)
			}
			continue
		}
		if d.Capability < 100 || dotted(d.Driver) == nil || d.PeakFLOPS < 1e10 {
			t.Errorf("implausible for CUDA: %+v", d)
		}
		u, err := CUDAClass("177", 1).Plan(Report{CPUFLOPS: cpuFLOPS(), Devices: []Device{d}})
		if t.Logf("with CPUs of %.1f GFLOPS: %+v", cpuFLOPS()/1e9, u); err != nil || u.GPUs != 1 || u.FLOPS != d.PeakFLOPS {
			t.Errorf("the cuda class gives %+v, %v", u, err)
		}
	}
}
