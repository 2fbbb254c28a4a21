// Package cuda drives NVIDIA's GPUs through the CUDA driver API, which it loads at run time.
// It needs 64-bit Linux or Windows and a driver for CUDA 11.4 or later, but no toolkit.
package cuda

import (
	"encoding/hex"
	"errors"
	"os"
	"strings"
	"sync"
	"unsafe"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/gpu/device"
)

var (
	systemDriver = sync.OnceValues(func() (*driver, error) { return loadDriver(driverLibrary) })
	systemNVML   = sync.OnceValue(func() nvml { return loadNVML(nvmlLibrary) })
)

// Devices lists the GPUs, and makes no context on them. Without a driver there are none.
// A device that cannot be read is named in the error, and the others are still returned.
func Devices() ([]device.Device, error) {
	d, err := systemDriver()
	if errors.Is(err, errNoDriver) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return d.devices(systemNVML)
}

func (d *driver) devices(management func() nvml) ([]device.Device, error) {
	if err := d.call(cuInit, 0); hasCode(err, errNoDevice) || hasCode(err, errStubLibrary) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var count int32
	if err := d.call(cuDeviceGetCount, uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	var found []device.Device
	var failures []error
	for ordinal := range count {
		g := &gpu{driver: d, nvml: management()}
		if err := g.probe(ordinal); err != nil {
			failures = append(failures, err)
			continue
		}
		found = append(found, g)
	}
	return found, errors.Join(failures...)
}

type gpu struct {
	driver *driver
	nvml   nvml
	handle int32
	id     uuid.UUID
	info   device.Info
}

func (g *gpu) probe(ordinal int32) error {
	d := g.driver
	if err := d.call(cuDeviceGet, uintptr(unsafe.Pointer(&g.handle)), uintptr(ordinal)); err != nil {
		return err
	}
	var (
		handle                             = uintptr(g.handle)
		name                               [256]byte
		total                              uint64
		major, minor, kHz, multiprocessors int32
	)
	attribute := func(to *int32, which uintptr) error {
		return d.call(cuDeviceGetAttribute, uintptr(unsafe.Pointer(to)), which, handle)
	}
	if err := errors.Join(
		d.call(cuDeviceGetName, uintptr(unsafe.Pointer(&name)), uintptr(len(name)), handle),
		d.call(cuDeviceGetUUID, uintptr(unsafe.Pointer(&g.id)), handle),
		d.call(cuDeviceTotalMem, uintptr(unsafe.Pointer(&total)), handle),
		attribute(&major, attrCapabilityMajor),
		attribute(&minor, attrCapabilityMinor),
		attribute(&kHz, attrClockKHz),
		attribute(&multiprocessors, attrMultiprocessors),
	); err != nil {
		return err
	}
	g.info = device.Info{
		API:             device.CUDA,
		Name:            cText(name[:]),
		Key:             "gpu-" + hex.EncodeToString(g.id[:]),
		GPU:             true,
		TotalMemory:     int64(total),
		Capability:      int(major*100 + minor),
		Driver:          g.driverVersion(),
		ClockMHz:        int(kHz / 1000),
		Multiprocessors: int(multiprocessors),
	}
	g.info.PeakFLOPS = device.NVIDIAFlops(g.info.Capability, g.info.ClockMHz, g.info.Multiprocessors)
	return nil
}

// driverVersion is the display driver's, such as 570.86.15. CUDA itself tells only its API's version.
func (g *gpu) driverVersion() string {
	if version := g.nvml.driverVersion(); version != "" {
		return version
	}
	version, _ := os.ReadFile("/sys/module/nvidia/version") // empty means unknown
	return strings.TrimSpace(string(version))
}

func (g *gpu) Info() device.Info {
	info := g.info
	info.FreeMemory = min(g.nvml.freeMemory(g.id), info.TotalMemory)
	return info
}
