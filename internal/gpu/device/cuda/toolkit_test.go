package cuda

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
)

// toolkitFile finds a file of NVIDIA's toolkit, as its installer or conda lays it out.
func toolkitFile(t *testing.T, name string) string {
	t.Helper()
	root := os.Getenv("CO_TEST_CUDA_TOOLKIT")
	if root == "" {
		t.Skip("set CO_TEST_CUDA_TOOLKIT to the directory of a CUDA 12 toolkit")
	}
	if runtime.GOOS != "linux" || driverLibrary == "" {
		t.Skip("the toolkit's libraries need 64-bit Linux")
	}
	for _, dir := range []string{".", "targets/*"} {
		if found, _ := filepath.Glob(filepath.Join(root, dir, name)); len(found) > 0 {
			return found[0]
		}
	}
	t.Fatalf("no %s in the toolkit at %s", name, root)
	return ""
}

// header returns a header without its comments.
func header(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(toolkitFile(t, "include/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`).ReplaceAllString(string(text), "")
}

func TestToolkitConstants(t *testing.T) {
	text := header(t, "cuda.h") + header(t, "nvml.h")
	for name, ours := range map[string]int{
		"CUDA_ERROR_OUT_OF_MEMORY":                     int(errOutOfMemory),
		"CUDA_ERROR_STUB_LIBRARY":                      int(errStubLibrary),
		"CUDA_ERROR_NO_DEVICE":                         int(errNoDevice),
		"CU_DEVICE_ATTRIBUTE_CLOCK_RATE":               attrClockKHz,
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":     attrMultiprocessors,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": attrCapabilityMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": attrCapabilityMinor,
		"CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK":      funcMaxThreadsPerBlock,
		"CU_JIT_ERROR_LOG_BUFFER":                      jitErrorLog,
		"CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES":           jitErrorLogSize,
		"NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE":       nvmlVersionSize,
	} {
		m := regexp.MustCompile(name + `[\s=]+(\d+)`).FindStringSubmatch(text)
		if m == nil || m[1] != fmt.Sprint(ours) {
			t.Errorf("%s is %d here, but the header has %q", name, ours, m)
		}
	}
	const layout = "{ unsigned long long total; unsigned long long free; unsigned long long used; } nvmlMemory_t;"
	if !strings.Contains(strings.Join(strings.Fields(text), " "), layout) {
		t.Errorf("the header lacks %s", layout)
	}
}

// Each symbol is the one that a C program gets, has as many parameters, and is in the library.
func TestToolkitSymbols(t *testing.T) {
	for _, api := range []struct {
		header, library, prefix string
		symbols                 []symbol
	}{
		{"cuda.h", "libcuda.so", "CUDAAPI ", symbols[:]},
		{"nvml.h", "libnvidia-ml.so", "DECLDIR ", []symbol{nvmlInit, nvmlDriverVersion, nvmlHandleByUUID, nvmlMemoryInfo}},
	} {
		text := header(t, api.header)
		library, err := openLibrary(toolkitFile(t, "lib/stubs/"+api.library))
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range api.symbols {
			if findSymbol(library, s.name) == 0 {
				t.Errorf("%s lacks %q", api.library, s.name)
			}
			declared := s.name
			base := strings.TrimSuffix(s.name, "_v2")
			if m := regexp.MustCompile(`#define ` + base + `\s+(?:__CUDA_API_PT\w+\()?(\w+)`).FindStringSubmatch(text); m != nil {
				if m[1] != s.name {
					t.Errorf("%s means %s, not %s", base, m[1], s.name)
				}
				declared = base + `(?:_v2)?`
			}
			m := regexp.MustCompile(api.prefix + declared + `\s*\(([^)]*)\)`).FindStringSubmatch(text)
			if m == nil {
				t.Errorf("%s does not declare %s", api.header, s.name)
				continue
			}
			params := strings.Count(m[1], ",") + 1
			if m[1] == "void" {
				params = 0
			}
			if params != s.params {
				t.Errorf("%s has %d parameters here, but the header has (%s)", s.name, s.params, m[1])
			}
		}
	}
}

// The stub libraries fail every call, which is what a program linked to them sees without a driver.
func TestToolkitStub(t *testing.T) {
	d, err := loadDriver(toolkitFile(t, "lib/stubs/libcuda.so"))
	if err != nil {
		t.Fatal(err)
	}
	nvmlStub := toolkitFile(t, "lib/stubs/libnvidia-ml.so")
	if found, err := d.devices(systemNVML); len(found) != 0 || err != nil {
		t.Errorf("devices = %v, %v; want none and no error", found, err)
	}
	g := &gpu{driver: d, nvml: loadNVML(nvmlStub)}
	if err := g.probe(0); !hasCode(err, errStubLibrary) {
		t.Errorf("probe: %v", err)
	}
	_, err = g.Open()
	if !hasCode(err, errStubLibrary) || errors.Is(err, device.ErrOutOfMemory) || !strings.Contains(err.Error(), "cuDevicePrimaryCtxRetain") {
		t.Errorf("Open: %v", err)
	}
	if g.nvml != (nvml{}) {
		t.Error("NVML counts as loaded, though it failed to start")
	}
	if _, err := loadDriver(nvmlStub); err == nil || errors.Is(err, errNoDriver) || !strings.Contains(err.Error(), "lacks cuInit") {
		t.Errorf("loading another library as the driver: %v", err)
	}
}

func TestToolkitAssembles(t *testing.T) {
	ptxas := toolkitFile(t, "bin/ptxas")
	assemble := func(ptx, arch string) ([]byte, error) {
		dir := t.TempDir()
		in := filepath.Join(dir, "in.ptx")
		if err := os.WriteFile(in, []byte(ptx), 0o600); err != nil {
			t.Fatal(err)
		}
		return exec.CommandContext(t.Context(), ptxas, "-arch", arch, "-o", filepath.Join(dir, "out"), in).CombinedOutput()
	}
	mix, err := os.ReadFile("../../../testutil/devicetest/mix.ptx")
	check(t, err)
	for _, source := range append(builtinSources(t), compiled, device.Source{Name: "mix_all", PTX: string(mix)}) {
		for _, arch := range []string{"sm_52", "sm_90", "sm_120"} {
			if out, err := assemble(source.PTX, arch); err != nil {
				t.Errorf("%s for %s: %v\n%s\n%s", source.Name, arch, err, out, source.PTX)
			}
		}
	}
	if out, err := assemble(broken.PTX, "sm_90"); err == nil || !strings.Contains(string(out), "frobnicate") {
		t.Errorf("broken PTX: %v\n%s", err, out)
	}
}
