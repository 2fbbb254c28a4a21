package coproc

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/cuda"
	"github.com/collage/collage/internal/gpu/device/opencl"
	"github.com/collage/collage/internal/gpu/lease"
)

// apis list each API's devices, in the order of preference.
var apis = []func() ([]device.Device, error){cuda.Devices, opencl.Devices}

// An instance is a device with its drivers, the preferred one first. A declared one has none.
type instance struct {
	Device
	drivers []device.Device
	former  []string // its keys in the first release
}

func (in instance) hasKey(key string) bool { return key == in.Key || slices.Contains(in.former, key) }

func (in instance) leased() lease.Device {
	return lease.Device{Key: in.Key, Former: in.former}
}

// Probe lists this host's CUDA and OpenCL devices. A card that both see is one device.
// No driver means no devices. The error is of a driver that failed; the other's devices come with it.
func Probe() ([]Device, error) {
	found, err := probe(apis)
	var devices []Device
	for _, in := range found {
		devices = append(devices, in.Device)
	}
	return devices, err
}

func probe(apis []func() ([]device.Device, error)) (found []instance, err error) {
	for _, list := range apis {
		seen, failure := list()
		err = errors.Join(err, failure)
		for _, driver := range seen {
			d := describe(driver.Info())
			i := slices.IndexFunc(found, func(in instance) bool { return in.Key == d.Key })
			if i < 0 {
				i, found = len(found), append(found, instance{Device: d, drivers: []device.Device{driver}})
			} else if in := &found[i]; !in.Is(d.Kind) {
				in.Also, in.drivers = append(in.Also, d.Kind), append(in.drivers, driver)
			}
			if key := driver.Info().FormerKey; key != "" {
				found[i].former = append(found[i].former, key)
			}
		}
	}
	return found, err
}

func describe(info device.Info) Device {
	return Device{
		Kind: Kind(info.API), Name: info.Name, Key: info.Key, GPU: info.GPU && info.API != device.Host,
		TotalMemory: info.TotalMemory, FreeMemory: info.FreeMemory, Capability: info.Capability, Driver: info.Driver,
		ClockMHz: info.ClockMHz, Multiprocessors: info.Multiprocessors, PeakFLOPS: info.PeakFLOPS,
	}
}

// driver returns the driver for a request's kind, or nil for a declared device.
func (in instance) driver(kind Kind) device.Device {
	if len(in.drivers) == 0 {
		return nil
	}
	return in.drivers[slices.Index(in.Also, kind)+1]
}

// current returns a copy that shares nothing, with the free memory read anew.
func (in instance) current() Device {
	d := in.Device
	d.Also = slices.Clone(d.Also)
	if len(in.drivers) > 0 {
		d.FreeMemory = in.drivers[0].Info().FreeMemory
	}
	return d
}

// better puts GPUs first, and then the faster device.
func better(a, b Device) int {
	switch {
	case a.GPU == b.GPU:
		return cmp.Compare(b.PeakFLOPS, a.PeakFLOPS)
	case a.GPU:
		return -1
	}
	return 1
}

// cpuFLOPS times scalar multiplications and additions. The best of some short runs is the least disturbed.
var cpuFLOPS = sync.OnceValue(func() (best float64) {
	const rounds, operations = 200_000, 8
	for range 5 {
		a, b, c, d := 1.0, 2.0, 3.0, 5.0 // 4 would stay 4, and the compiler would drop its work
		start := time.Now()
		for range rounds {
			a, b, c, d = a*0.75+1, b*0.75+1, c*0.75+1, d*0.75+1
		}
		if took := time.Since(start); took > 0 {
			best = max(best, rounds*operations/took.Seconds())
		}
		runtime.KeepAlive(a + b + c + d) // or the loop would be optimised away
	}
	return cmp.Or(best, assumedCPUFLOPS)
})
