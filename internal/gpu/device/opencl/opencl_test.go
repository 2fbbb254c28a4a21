package opencl

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/testutil/devicetest"
)

func TestMain(m *testing.M) {
	os.Setenv("POCL_DEVICES", "pthread pthread")
	os.Setenv("POCL_MEMORY_LIMIT", "1")
	if os.Getenv("CO_TEST_PRINT_KEYS") != "" {
		devices, err := Devices()
		fmt.Println(keys(devices), err)
		return
	}
	m.Run()
}

func keys(devices []device.Device) (all []string) {
	for _, d := range devices {
		all = append(all, d.Info().Key)
	}
	return all
}

func installed(t *testing.T) []device.Device {
	devices, err := Devices()
	if err != nil {
		t.Fatal(err)
	}
	if len(devices) == 0 {
		t.Skip("no OpenCL driver is installed")
	}
	return devices
}

func first(t *testing.T) *session {
	s, err := installed(t)[0].Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s.(*session)
}

func TestOpenCLConformance(t *testing.T) {
	devices := installed(t)
	if os.Getenv("CO_TEST_OPENCL") == "" {
		t.Skip("the driver compiles for many seconds: set CO_TEST_OPENCL=1")
	}
	for _, d := range devices {
		t.Run(d.Info().Key, func(t *testing.T) {
			t.Logf("%+v", d.Info())
			devicetest.Run(t, d)
		})
	}
}

func keysInChild(t *testing.T, env ...string) string {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = slices.Concat(os.Environ(), env, []string{"CO_TEST_PRINT_KEYS=1"})
	out, err := child.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func TestOpenCLTwinsHaveStableKeys(t *testing.T) {
	devices := installed(t)
	var twins []device.Info
	for _, d := range devices {
		if h := d.(*hardware); text(h.cl.GetPlatformInfo, h.platform, platformName) == "Portable Computing Language" {
			twins = append(twins, d.Info())
		}
	}
	if len(twins) < 2 {
		t.Skip("PoCL with two devices is needed")
	}
	if a, b := twins[0], twins[1]; a.Name != b.Name || a.Key == b.Key || a.GPU || a.TotalMemory != 1<<30 || a.Driver == "" || a.Multiprocessors == 0 {
		t.Errorf("PoCL's devices are %+v", twins)
	}
	if got, want := keysInChild(t), fmt.Sprint(keys(devices), nil); got != want {
		t.Errorf("another process finds %s, want %s", got, want)
	}
	if got := keysInChild(t, "OCL_ICD_VENDORS="+t.TempDir(), "OCL_ICD_FILENAMES="); got != "[] <nil>" {
		t.Errorf("a library without drivers finds %s", got)
	}
}

func TestOpenCLChecksParameters(t *testing.T) {
	s := first(t)
	const source = `typedef float real;
kernel void plain(global real *out, unsigned long n) {}
kernel void named(real x) {}
kernel void scratch(local int *shared) {}`
	plain, err := s.Compile(device.Source{Name: "plain", OpenCL: source})
	if err != nil {
		t.Fatal(err)
	}
	m, _ := s.Alloc(4)
	freed, _ := s.Alloc(4)
	foreign, _ := first(t).Alloc(4)
	if err := s.Free(freed); err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		kernel device.Kernel
		args   []any
		want   string
	}{
		{plain, []any{m, uint64(1)}, "<nil>"},
		{plain, []any{uint64(8), uint64(1)}, "want memory"},
		{plain, []any{freed, uint64(1)}, "want memory"},
		{plain, []any{foreign, uint64(1)}, "want memory"},
		{plain, []any{m, m}, "want uint64"},
		{plain, []any{m, float64(1)}, "want uint64"},
		{nil, nil, "not a kernel"},
	} {
		if err := s.Launch(c.kernel, 0, c.args...); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("case %d: %v, want %s", i, err, c.want)
		}
	}
	for _, name := range []string{"named", "scratch"} {
		if _, err := s.Compile(device.Source{Name: name, OpenCL: source}); !strings.Contains(fmt.Sprint(err), "parameter 0") {
			t.Errorf("kernel %s gives %v", name, err)
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	_, err = s.Alloc(1)
	if err == nil || s.Upload(m, 0, []byte{1}) == nil || s.Launch(plain, 1, m, uint64(1)) == nil {
		t.Error("a closed session works")
	}
}
