//go:build amd64 || arm64

package opencl

import (
	"crypto/rand"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/gpu/device"
)

var actionsAtStart = actions()

func TestOpenCLLeavesSignalsToGo(t *testing.T) {
	s := first(t)
	// No cache holds a kernel of this name. It divides by zero, which OpenCL allows.
	name := "divide_" + rand.Text()
	k, err := s.Compile(device.Source{Name: name, OpenCL: "kernel void " + name + `(global int *v, int by) {
		if (get_global_id(0) == 0) { v[0] = 7 / by; v[1] = -1; }
	}`})
	if err != nil {
		t.Fatal(err)
	}
	m, err := s.Alloc(8)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Launch(k, 1, m, int32(0)); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 1)
	if err := s.Download(got, m, 4); err != nil || got[0] != 0xff {
		t.Errorf("the kernel left %v, %v", got, err)
	}
	for i, now := range actions() {
		if now != actionsAtStart[i] && unix.Signal(i) != unix.SIGFPE {
			t.Errorf("%v has %x, and had %x", unix.Signal(i), now, actionsAtStart[i])
		}
	}
}
