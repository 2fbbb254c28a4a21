package main

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/collage/collage/internal/testutil/proctest"
)

func srunTask(t *testing.T, job string, rank, size int, args ...string) *process {
	t.Helper()
	return &process{proctest.StartEnv(t, []string{
		"SLURM_JOB_ID=" + job, "SLURM_STEP_ID=0", "SLURM_STEP_NODELIST=127.0.0.[1]", "SLURM_STEP_NUM_NODES=1",
		fmt.Sprint("SLURM_PROCID=", rank), fmt.Sprint("SLURM_STEP_NUM_TASKS=", size),
	}, args...), t}
}

func TestRanksTakeTheirRoles(t *testing.T) {
	t.Parallel()
	job, model := rand.Text(), tetrahedron(t)
	var ranks []*process
	for rank := range 3 {
		ranks = append(ranks, srunTask(t, job, rank, 3, "-model", model, "-size", "40x60", "-frames", "3", "-grace", "30s"))
	}
	ranks[0].showed(model, 80, 60)
	ranks[1].Succeeds()
	ranks[2].Succeeds()
	srunTask(t, job, 1, 3, "-layout", "2x2").Refuses("-layout 2x2 needs 5 processes")
}
