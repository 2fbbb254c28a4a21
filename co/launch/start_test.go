package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
)

func environment(text string) func(string) string {
	env := map[string]string{}
	for _, entry := range strings.Fields(text) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return func(name string) string { return env[name] }
}

func TestPlaceAndRootFromEnvironment(t *testing.T) {
	const (
		srun = "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=8 SLURM_JOB_ID=77 SLURM_STEP_ID=1 SLURM_STEP_NODELIST=n[08-11] "
		ompi = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=5 "
		pmi  = "PMI_RANK=3 PMI_SIZE=4 "
	)
	for text, want := range map[string]string{
		"":                                    "0/1 by ",
		"SLURM_PROCID=0 SLURM_NTASKS=8":       "0/1 by ", // a batch script
		srun:                                  "2/8 by Slurm: job 77.1 on [n08], 4 ports",
		srun + "CO_ROOT=ib0 CO_JOB=x":         "job x on [ib0], 4 ports",
		srun + "CO_ROOT=ib0:4242":             "on [ib0], 1 ports",
		srun + "CO_ROOT=unix:///x":            `CO_ROOT="unix:///x" is not a host`,
		srun + "SLURM_STEP_NODELIST=n[":       "SLURM_STEP_NODELIST: \"n[\" is not a node list",
		srun + "SLURM_PROCID=8":               `SLURM_PROCID="8" and SLURM_STEP_NUM_TASKS="8" are not`,
		srun + "SLURM_DISTRIBUTION=arbitrary": "on [n08 n09 n10 n11]",
		srun + "SLURM_HET_SIZE=2 SLURM_JOB_NODELIST_HET_GROUP_0=n[10-11]": "on [n10 n08 n09 n11]",
		srun + pmi:                            "3/4 by PMI: job 77.1 on [n08]",
		srun + "CO_RANK=0 CO_SIZE=3":          "0/3 by collage run",
		pmi + "MPI_LOCALNRANKS=4":             "on [127.0.0.1], 1 ports",
		pmi:                                   "set CO_ROOT",
		ompi:                                  "set CO_ROOT",
		ompi + "OMPI_COMM_WORLD_LOCAL_SIZE=2": "1/2 by Open MPI: job 5 on [127.0.0.1]",
		srun + ompi + "OMPI_MCA_orte_hnp_uri=4.0;tcp://192.0.2.1,192.0.2.9:38143;tcp6://[fd77::1]:5 OMPI_MCA_orte_node_regex=head,n[2:3-4]@0(3)": "job 5 on [192.0.2.1 192.0.2.9 n03]",
	} {
		p, err := placeIn(environment(text))
		got := fmt.Sprintf("%d/%d by %s", p.Rank, p.Size, p.Launcher)
		if p.Rank > 0 {
			var m meeting
			m, err = meetingIn(environment(text), p, connection.PortRange{})
			got += fmt.Sprintf(": job %s on %v, %d ports", m.job, m.hosts, len(m.ports))
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func slurmTask(job string, rank, size int) func(string) string {
	return environment(fmt.Sprintf("SLURM_JOB_ID=%s SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=1 SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=%d", job, rank, size))
}

// meet starts all ranks of a job, and checks that each has found its own rank 0.
func meet(t *testing.T, job string, size int) (root *co.Node) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	nodes, places := make([]*co.Node, size), make([]Place, size)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			node, place, err := start(ctx, co.Config{}, slurmTask(job, rank, size))
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { node.Close() })
			nodes[rank], places[rank] = node, place
		})
	}
	if ranks.Wait(); t.Failed() {
		t.FailNow()
	}
	for rank := 1; rank < size; rank++ {
		if p := places[rank]; p.Rank != rank || p.Size != size || p.Root.ID() != nodes[0].ID() {
			t.Errorf("rank %d has %+v", rank, p)
		}
	}
	return nodes[0]
}

func portsOf(job string) []int {
	m, _ := meetingIn(slurmTask(job, 0, 2), Place{Size: 2, Launcher: Slurm}, connection.PortRange{})
	return m.ports
}

func TestRanksMeetWhenThePortIsTaken(t *testing.T) {
	t.Parallel()
	job := rand.Text()
	silent, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", portsOf(job)[0]))
	if err != nil {
		t.Skip(err)
	}
	defer silent.Close()
	if root := meet(t, job, 3); len(root.Peers()) != 2 {
		t.Errorf("rank 0 has %d peers", len(root.Peers()))
	}
}

func TestJobsWithTheSamePortsDoNotMix(t *testing.T) {
	t.Parallel()
	first := rand.Text()
	second, port := first, portsOf(first)[0]
	for i := 0; second == first || portsOf(second)[0] != port; i++ {
		second = fmt.Sprint(first, i)
	}
	if a, b := meet(t, first, 2), meet(t, second, 2); a.Addr() == b.Addr() {
		t.Errorf("both are at %s", a.Addr())
	}
}

func TestStartNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	for rank, want := range []string{"still waiting for rank 1, rank 2", "CO_ROOT can name its host"} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, _, err := start(ctx, co.Config{}, slurmTask(rand.Text(), rank, 3))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), want) {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
	for env, want := range map[string]string{
		"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2": "needs a secret",
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 PRTE_LAUNCHED=1 PMIX_NAMESPACE=prterun-log-in-30@1 PMIX_HOSTNAME=left":        "set CO_ROOT to its host, or add import",
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 PRTE_LAUNCHED=1 PMIX_NAMESPACE=prterun-log-in-30@1 PMIX_HOSTNAME=log-in.site": "needs a secret",
		"CO_RANK=0 CO_SIZE=2": "RegisterFlags",
	} {
		if _, _, err := start(t.Context(), co.Config{}, environment(env)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", env, err)
		}
	}
}
