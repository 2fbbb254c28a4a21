package harness

import (
	"context"
	"fmt"
	"os"
	"time"
)

// bootTime includes building the guest, which happens once.
const bootTime = 5 * time.Minute

// RDMAHost is this host's address on an RDMA device, or "". The guest of .ci/rdma-vm has one.
func RDMAHost() string { return os.Getenv("CO_TEST_RDMA_ADDR") }

// measureInGuest has a second harness measure the row in a virtual machine with Soft-RoCE.
// The guest has no standard input, so the options travel as flags and not as a role's.
func measureInGuest(ctx context.Context, r Row, o options) result {
	res := result{Row: r.Name}
	if why := missing([]string{"qemu-system-x86_64"}); why != "" {
		res.Skipped = why + ": run .ci/rdma-vm --install"
		return res
	}
	timeout := bootTime + time.Duration(o.Runs*len(r.Sides))*(r.Timeout+grace)
	err := try(ctx, timeout, o, func(t *Trial) error {
		vm, err := Script("rdma-vm")
		if err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		inner := t.Start(vm, "--timeout", fmt.Sprint(int(timeout.Seconds())),
			"sh", "-c", `"$@" || [ $? = 1 ]`, "sh", // status 1 comes with a report, which says what failed
			self, "-json", fmt.Sprint("-runs=", o.Runs), fmt.Sprint("-quick=", o.Quick),
			fmt.Sprint("-alone=", o.Alone), fmt.Sprint("-v=", o.Verbose), r.Name)
		var rep report
		if err := inner.Recv(&rep); err != nil {
			return err
		}
		if len(rep.Rows) != 1 {
			return fmt.Errorf("the guest measured %d rows, want one", len(rep.Rows))
		}
		res = rep.Rows[0]
		return inner.Wait()
	})
	if err != nil {
		res.Error, res.Figures = err.Error(), nil
	}
	return res
}
