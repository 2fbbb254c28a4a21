package opencl

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/collage/collage/internal/gpu/device"
)

type properties map[uint32]any

// mock has a platform with the devices, and then one that fails.
func mock(devices ...properties) *api {
	handles := func(count int, n uint32, out *handle, found *uint32) status {
		if found != nil {
			*found = uint32(count)
		}
		for i := range n {
			unsafe.Slice(out, n)[i] = handle(i)
		}
		return success
	}
	return &api{
		GetPlatformIDs:  func(n uint32, out *handle, found *uint32) status { return handles(2, n, out, found) },
		GetPlatformInfo: func(handle, uint32, uintptr, unsafe.Pointer, *uintptr) status { return -30 },
		GetDeviceIDs: func(platform handle, _ uint64, n uint32, out *handle, found *uint32) status {
			if platform == 1 {
				return outOfResources
			}
			return handles(len(devices), n, out, found)
		},
		GetDeviceInfo: func(id handle, name uint32, size uintptr, out unsafe.Pointer, needed *uintptr) status {
			property, ok := devices[id][name]
			if !ok {
				return -30
			}
			if s, ok := property.(string); ok {
				property = []byte(s + "\x00")
			}
			data, _ := binary.Append(nil, binary.NativeEndian, property)
			if needed != nil {
				*needed = uintptr(len(data))
			}
			copy(unsafe.Slice((*byte)(out), size), data)
			return success
		},
	}
}

func TestCardsWithoutAUUIDAreKnownByTheirAddress(t *testing.T) {
	card := func(bus byte) properties {
		return properties{
			deviceName: "gfx90a", deviceType: uint64(typeGPU), deviceVendorID: uint32(amd),
			deviceExtensions: "cl_amd_device_attribute_query", deviceTopology: topology{Kind: 1, Bus: bus},
		}
	}
	standard := properties{deviceName: "gfx90a", deviceExtensions: "cl_khr_pci_bus_info", devicePCIAddress: [4]uint32{2, 0xc3, 0, 1}}
	all, _ := probe(mock(card(0x03), card(0xc3), card(0xc3), standard))
	want := []string{"pci-0000-03-00-0-0", "pci-0000-c3-00-0-0", "pci-0000-c3-00-0-1", "pci-0002-c3-00-1-0"}
	if got := keys(all); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("the keys are %v", got)
	}
	second, _ := probe(mock(card(0xc3)))
	unplaced, _ := probe(mock(properties{deviceName: "gfx90a"}))
	if got := second[0].Info(); got.Key != want[1] || got.FormerKey != unplaced[0].Info().Key {
		t.Errorf("seen alone, the second card is %+v", got)
	}
}

func TestProbe(t *testing.T) {
	card := properties{
		deviceName: "A100 ", deviceType: uint64(typeGPU), deviceVendorID: uint32(nvidia), deviceMemory: uint64(40 << 30),
		deviceDriverVersion: "535.104.05", deviceClock: uint32(1410), deviceComputeUnits: uint32(108),
		deviceExtensions:      "cl_khr_device_uuid cl_nv_device_attribute_query",
		deviceCapabilityMajor: uint32(8), deviceCapabilityMinor: uint32(0), deviceUUID: [16]byte{0: 0x0a, 15: 0xbc},
	}
	twin := properties{deviceName: "twin", deviceType: uint64(2), deviceDriverVersion: "3.1+debian", deviceUUID: [16]byte{1}}
	devices, err := probe(mock(card, twin, twin, card))
	if len(devices) != 3 || !strings.Contains(fmt.Sprint(err), "out of resources") {
		t.Fatalf("found %v, %v", keys(devices), err)
	}
	want := device.Info{
		API: device.OpenCL, Name: "A100", Key: "gpu-0a0000000000000000000000000000bc", GPU: true, TotalMemory: 40 << 30,
		Capability: 800, Driver: "535.104.05", ClockMHz: 1410, Multiprocessors: 108, PeakFLOPS: 19.49184e12,
	}
	if got := devices[0].Info(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if a, b := devices[1].Info(), devices[2].Info(); a.Key == b.Key || a.GPU || a.Driver != "3.1" {
		t.Errorf("the twins are %+v and %+v", a, b)
	}
	s := &session{hardware: devices[1].(*hardware)}
	if _, err := s.Builtin(device.Add, device.Float64); !strings.Contains(fmt.Sprint(err), `"twin" cannot compute with float64`) {
		t.Errorf("a device without doubles gives %v", err)
	}
}
