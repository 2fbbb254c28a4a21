// Package opencl drives devices through the system's OpenCL library, which it loads at run time.
// It does so on Linux, macOS and Windows, for amd64 and arm64, and finds no devices elsewhere.
package opencl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/collage/collage/internal/gpu/device"
)

// PCI's numbers for vendors.
const (
	amd    = 0x1002
	intel  = 0x8086
	nvidia = 0x10de
)

// Devices lists the devices of every type and platform. No driver means none. If a platform fails,
// the others' devices come with the error.
func Devices() ([]device.Device, error) {
	devices, err := found()
	return slices.Clone(devices), err
}

var found = sync.OnceValues(func() (devices []device.Device, err error) {
	keepSignals(true, func() {
		var cl *api
		if cl, err = load(); cl != nil {
			devices, err = probe(cl)
		}
	})
	return devices, err
})

func probe(cl *api) (devices []device.Device, err error) {
	platforms, s := list(cl.GetPlatformIDs)
	if s == platformNotFound {
		return nil, nil
	}
	err = s.err("list platforms")
	seen := map[string]int{}
	for _, platform := range platforms {
		name := text(cl.GetPlatformInfo, platform, platformName)
		ids, s := list(func(n uint32, ids *handle, found *uint32) status {
			return cl.GetDeviceIDs(platform, typeAll, n, ids, found)
		})
		if s != deviceNotFound {
			err = errors.Join(err, s.err(fmt.Sprintf("list the devices of %q", name)))
		}
		for _, id := range ids {
			h := describe(cl, platform, id)
			if h.info.Key == "" {
				// Not every driver's UUIDs are unique, so twins are also numbered.
				uuid := value[[16]byte](cl.GetDeviceInfo, id, deviceUUID)
				sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x", name, h.info.Name, uuid))
				kind := fmt.Sprintf("opencl-%x", sum[:6])
				h.info.Key = fmt.Sprintf("%s-%d", kind, seen[kind])
				seen[kind]++
				// That number depends on which cards the process sees, as under ROCR_VISIBLE_DEVICES.
				if address := pciAddress(cl, id); address != "" && uuid == [16]byte{} {
					h.info.Key, h.info.FormerKey = fmt.Sprintf("pci-%s-%d", address, seen[name+address]), h.info.Key
					seen[name+address]++ // AMD's own query leaves the domain out
				}
			}
			if seen[h.info.Key]++; seen[h.info.Key] == 1 { // two platforms may offer one card
				devices = append(devices, h)
			}
		}
	}
	return devices, err
}

// pciAddress is as in 0000-c3-00-0, or empty.
func pciAddress(cl *api, id handle) string {
	const form, overPCIe = "%04x-%02x-%02x-%x", 1
	extensions := strings.Fields(text(cl.GetDeviceInfo, id, deviceExtensions))
	if slices.Contains(extensions, "cl_khr_pci_bus_info") {
		if a := value[[4]uint32](cl.GetDeviceInfo, id, devicePCIAddress); a != [4]uint32{} {
			return fmt.Sprintf(form, a[0], a[1], a[2], a[3])
		}
	}
	if slices.Contains(extensions, "cl_amd_device_attribute_query") {
		if a := value[topology](cl.GetDeviceInfo, id, deviceTopology); a.Kind == overPCIe {
			return fmt.Sprintf(form, 0, a.Bus, a.Device, a.Function)
		}
	}
	return ""
}

// A topology is cl_device_topology_amd.
type topology struct {
	Kind                  uint32
	_                     [17]byte
	Bus, Device, Function byte
}

// A hardware is one device.
type hardware struct {
	cl           *api
	platform, id handle
	info         device.Info
	doubles      bool
	used         atomic.Int64 // bytes, in all sessions
}

var dottedNumbers = regexp.MustCompile(`\d+(\.\d+)*`)

// describe leaves the key empty unless the device is a card of NVIDIA's that tells its UUID.
func describe(cl *api, platform, id handle) *hardware {
	q := cl.GetDeviceInfo
	number := func(name uint32) int { return int(value[uint32](q, id, name)) }
	extensions := strings.Fields(text(q, id, deviceExtensions))
	info := device.Info{
		API:             device.OpenCL,
		Name:            text(q, id, deviceName),
		GPU:             value[uint64](q, id, deviceType)&typeGPU != 0,
		TotalMemory:     int64(min(value[uint64](q, id, deviceMemory), math.MaxInt64)),
		Driver:          dottedNumbers.FindString(text(q, id, deviceDriverVersion)),
		ClockMHz:        number(deviceClock),
		Multiprocessors: number(deviceComputeUnits),
	}
	vendor, lanes := number(deviceVendorID), number(deviceFloatLanes)
	switch {
	case info.GPU && vendor == amd:
		lanes = 64
	case info.GPU && vendor == intel:
		lanes = 8
	}
	// A multiply-add in each lane and cycle.
	info.PeakFLOPS = float64(info.ClockMHz) * 1e6 * float64(info.Multiprocessors) * float64(lanes) * 2
	if vendor == nvidia && info.GPU {
		if slices.Contains(extensions, "cl_nv_device_attribute_query") {
			info.Capability = number(deviceCapabilityMajor)*100 + number(deviceCapabilityMinor)
		}
		info.PeakFLOPS = device.NVIDIAFlops(info.Capability, info.ClockMHz, info.Multiprocessors)
		if uuid := value[[16]byte](q, id, deviceUUID); uuid != [16]byte{} {
			info.Key = fmt.Sprintf("gpu-%x", uuid)
		}
	}
	return &hardware{cl: cl, platform: platform, id: id, info: info, doubles: value[uint64](q, id, deviceDoubleConfig) != 0}
}

// Info has no free memory, which OpenCL does not tell.
func (h *hardware) Info() device.Info { return h.info }

// take counts memory, because drivers grant more than they have and fail only when it is used.
func (h *hardware) take(size int) error {
	for {
		used := h.used.Load()
		if total := h.info.TotalMemory; int64(size) > total-used {
			return fmt.Errorf("opencl: %w: %d bytes wanted, %d of %d in use", device.ErrOutOfMemory, size, used, total)
		}
		if h.used.CompareAndSwap(used, used+int64(size)) {
			return nil
		}
	}
}
