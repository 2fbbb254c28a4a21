package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/testutil/devicetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func gpus(t testing.TB) []device.Device {
	t.Helper()
	found, err := Devices()
	check(t, err)
	if len(found) == 0 {
		d, err := systemDriver()
		if err == nil {
			err = d.call(cuInit, 0)
		}
		t.Skipf("no CUDA device: %v", err)
	}
	return found
}

func open(t testing.TB) device.Session {
	t.Helper()
	s, err := gpus(t)[0].Open()
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func alloc(t testing.TB, s device.Session, size int) device.Memory {
	t.Helper()
	m, err := s.Alloc(size)
	if errors.Is(err, device.ErrOutOfMemory) && size > 1<<30 {
		t.Skip(err)
	}
	check(t, err)
	t.Cleanup(func() { check(t, s.Free(m)) })
	return m
}

func TestMissingLibraries(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := loadDriver(missing); !errors.Is(err, errNoDriver) {
		t.Errorf("got %v, want %v", err, errNoDriver)
	}
	if n := loadNVML(missing); n.driverVersion() != "" || n.freeMemory([16]byte{}) != 0 {
		t.Error("a missing NVML gave answers")
	}
}

func TestConformance(t *testing.T) {
	for i, d := range gpus(t) {
		t.Run(strconv.Itoa(i), func(t *testing.T) { devicetest.Run(t, d) })
	}
}

func TestInfo(t *testing.T) {
	for _, d := range gpus(t) {
		info := d.Info()
		t.Logf("%+v", info)
		if !regexp.MustCompile(`^gpu-[0-9a-f]{32}$`).MatchString(info.Key) || info.Name == "" || !info.GPU ||
			info.Capability < 300 || info.ClockMHz < 100 || info.ClockMHz > 10000 || info.PeakFLOPS < 1e10 {
			t.Error("the description is not that of a GPU")
		}
		if systemNVML() != (nvml{}) && (info.FreeMemory == 0 || !regexp.MustCompile(`^\d+(\.\d+)+$`).MatchString(info.Driver)) {
			t.Error("NVML is present, but the free memory or the driver's version is unknown")
		}
	}
}

func TestUserKernel(t *testing.T) {
	s := open(t)
	if _, err := s.Compile(broken); err == nil || !strings.Contains(err.Error(), "frobnicate") {
		t.Errorf("the error lacks the compiler's log: %v", err)
	}
	k, err := s.Compile(compiled)
	check(t, err)
	m := alloc(t, s, 8)
	check(t, s.Launch(k, 100, m, float32(1), int32(-2), uint64(0)))
	got := make([]byte, 8)
	check(t, s.Download(got, m, 0))
	if want := []byte{0, 0, 0x80, 0x3f, 0xfe, 0xff, 0xff, 0xff}; !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

// No device has all of its memory free, so this refusal is the driver's own.
func TestDriverOutOfMemory(t *testing.T) {
	s := open(t)
	m, err := s.Alloc(int(gpus(t)[0].Info().TotalMemory))
	if err == nil {
		check(t, s.Free(m))
		t.Skip("the driver hands out more memory than the device has free")
	}
	if !errors.Is(err, device.ErrOutOfMemory) || !strings.Contains(err.Error(), "CUDA_ERROR_OUT_OF_MEMORY") {
		t.Errorf("got %v", err)
	}
	alloc(t, s, 1024)
}

func TestIndexBeyond32Bits(t *testing.T) {
	s := open(t)
	count := uint64(1<<32 + 3)
	m := alloc(t, s, int(4*(count+1)))
	k, err := s.Builtin(device.AddScalar, device.Float32)
	check(t, err)
	check(t, s.Launch(k, int(count), m, float32(1), count))
	for i, want := range map[uint64]string{0: "0000803f", 1 << 31: "0000803f", count - 1: "0000803f", count: "00000000"} {
		got := make([]byte, 4)
		check(t, s.Download(got, m, int(4*i)))
		if fmt.Sprintf("%x", got) != want {
			t.Errorf("element %d is %x, want %s", i, got, want)
		}
	}
}

func TestBareUpload(t *testing.T) {
	s := open(t)
	want, got := []byte("bare"), make([]byte, 4)
	m := alloc(t, s, len(want))
	check(t, BareUpload(s, m, want, func(upload func() error) error { return upload() }))
	check(t, s.Download(got, m, 0))
	if !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
