package launch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hydraJob names a job of MPICH's mpiexec, which sets no id, by the address at which that listens.
// It is on the command line of the proxy at the other end of PMI_FD. Asking over that socket would do too,
// but would make this an MPI program, which has to end as one.
func hydraJob(env func(string) string) string {
	fd, err := strconv.Atoi(env("PMI_FD"))
	if err != nil {
		return ""
	}
	proxy, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return ""
	}
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", proxy.Pid)) // without it there is no id
	args := strings.Split(string(line), "\x00")
	if i := slices.Index(args, "--control-port"); i >= 0 && i+1 < len(args) {
		return "hydra-" + args[i+1]
	}
	return ""
}
