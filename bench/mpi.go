package main

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/collage/collage/bench/internal/harness"
)

const openMPI = "Open MPI"

var mpiNeeds = []string{"mpicc", "mpirun"} // Debian's libopenmpi-dev and openmpi-bin

//go:embed mpi bindings
var sources embed.FS

// runMPI builds mpi/NAME.c and runs it to its end, with its defaults or over TCP on loopback.
func runMPI(t *harness.Trial, name string, shared bool, processes int, args ...any) error {
	if err := os.CopyFS(t.Dir, sources); err != nil {
		return err
	}
	program := filepath.Join(t.Dir, "mpi", name)
	if err := t.Start("mpicc", "-O2", "-o", program, program+".c").Wait(); err != nil {
		return err
	}
	command := []string{"mpirun", "--oversubscribe", "-n", strconv.Itoa(processes), "--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"}
	if !shared {
		command = append(command, "--mca", "btl", "tcp,self", "--mca", "pml", "ob1")
	}
	if os.Geteuid() == 0 {
		command = append(command, "--allow-run-as-root")
	}
	command = append(command, program)
	for _, arg := range args {
		command = append(command, fmt.Sprint(arg))
	}
	return t.Start(command...).Wait()
}
