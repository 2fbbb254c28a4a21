package main

import (
	"fmt"

	"github.com/collage/collage/bench/internal/harness"
)

// The rows in which each side has its defaults on one host, and so shared memory.
func init() {
	mpi := []string{openMPI}
	for i, most := range []float64{5, 1.25, 0.75, 0.5} {
		l := loop{Processes: 2 << i, Shared: true}
		harness.Register(harness.Row{
			Name:  fmt.Sprint("host/barrier/", l.Processes),
			About: fmt.Sprintf("a barrier round among %d processes in shared memory, beside MPI_Barrier with its defaults", l.Processes),
			Sides: []harness.Side{l.ours("ours", ""), l.mpi()},
			Figures: []harness.Figure{
				{Name: "median", Unit: "µs", Beside: mpi, AtMost: most},
				{Name: "p99", Unit: "µs", Beside: mpi},
			},
		})
	}
	for i, least := range []float64{1, 1.3} {
		l := loop{Processes: 4 << i, Frames: true, Shared: true}
		harness.Register(harness.Row{
			Name:    fmt.Sprint("host/loop/", l.Processes),
			About:   fmt.Sprintf("a 256-byte commit, sync and barrier among %d processes in shared memory, beside MPI with its defaults", l.Processes),
			Sides:   []harness.Side{l.ours("ours", ""), l.mpi()},
			Figures: []harness.Figure{{Name: "rate", Unit: "frames/s", Beside: mpi, AtLeast: least}},
		})
	}
	for _, c := range [][2]string{{"bulk", ""}, {"secret", benchSecret}} {
		harness.Register(harness.Row{
			Name:    "host/" + c[0],
			About:   "a wholly changed object of 64 MiB to 4 replicas in shared memory, beside bare TCP sockets",
			Sides:   []harness.Side{bulkSide("ours", ourBulkRole, team{shared: true, secret: c[1]}), bulkSide("bare", bareBulkRole, team{})},
			Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: []string{"bare"}, AtLeast: 1.25}},
		})
	}
}
