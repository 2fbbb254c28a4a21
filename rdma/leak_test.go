package rdma

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/collage/collage/connection"
)

// resources asks the kernel for the objects of all RDMA devices, and this process's descriptors.
func resources(t *testing.T) map[string]int {
	t.Helper()
	if _, err := exec.LookPath("rdma"); err != nil {
		t.Skip("needs the rdma program of iproute2, to count queue pairs")
	}
	out, err := exec.CommandContext(t.Context(), "rdma", "-j", "resource", "show").Output()
	must(t, err)
	var devices []struct{ QP, MR, CQ, PD int }
	must(t, json.Unmarshal(out, &devices))
	descriptors, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	n := map[string]int{"descriptors": len(descriptors)}
	for _, d := range devices {
		n["queue pairs"] += d.QP
		n["memory regions"] += d.MR
		n["completion queues"] += d.CQ
		n["protection domains"] += d.PD
	}
	return n
}

// noLeak returns a check that no resource has grown since. A listener must be open already,
// as librdmacm keeps a few for each device in use.
func noLeak(t *testing.T) func() {
	t.Helper()
	before := resources(t)
	return func() {
		t.Helper()
		for name, n := range resources(t) {
			if n > before[name] {
				t.Errorf("%s grew from %d to %d", name, before[name], n)
			}
		}
	}
}

func TestConnectsAndClosesLeakNothing(t *testing.T) {
	const workers, each = 4, 50
	l := listen(t, onDevice(t, "?ring=4KiB&depth=2"))
	idle := resources(t)
	a, b := dialAndAccept(t, l, "")
	for name, n := range resources(t) {
		if n < idle[name]+2 {
			t.Errorf("a connection's two ends do not show: %s went from %d to %d", name, idle[name], n)
		}
	}
	must(t, errors.Join(a.Close(), b.Close()))

	defer noLeak(t)()
	ctx := t.Context()
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for i := range each {
				dialled, err := connection.Dial(ctx, l.Description().String(), plain)
				if err != nil {
					t.Error(err)
					return
				}
				accepted, err := l.Accept(ctx) // perhaps another worker's
				if err != nil {
					t.Error(err)
					return
				}
				first, second := io.Closer(dialled), io.Closer(accepted)
				if i%2 == 0 {
					first, second = second, first
				}
				if err := errors.Join(first.Close(), second.Close()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
}
