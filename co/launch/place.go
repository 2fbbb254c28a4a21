package launch

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/netip"
	"os"
	"strconv"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
)

// A Launcher is the program that started this process.
type Launcher string

// The launchers. A process that none of them started has the empty one.
const (
	Collage Launcher = "collage run"
	OpenMPI Launcher = "Open MPI"
	PMI     Launcher = "PMI" // MPICH and its relatives, and srun --mpi=pmi2
	Slurm   Launcher = "Slurm"
)

// A Place is where a process stands in its job. Without a launcher it is rank 0 of 1.
type Place struct {
	Rank, Size int
	Launcher   Launcher
	// Root is rank 0, for the other ranks, as [Start] returns it.
	Root *co.Peer
}

// Here reads this process's place from the environment. It starts nothing.
func Here() (Place, error) { return placeIn(os.Getenv) }

func placeIn(env func(string) string) (Place, error) {
	// The innermost launcher counts: mpirun may itself use srun.
	// A Slurm batch script has a rank too, but no step.
	for _, l := range []struct {
		launcher   Launcher
		rank, size string
	}{
		{Collage, "CO_RANK", "CO_SIZE"},
		{OpenMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
		{PMI, "PMI_RANK", "PMI_SIZE"},
		{Slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	} {
		if env(l.size) == "" {
			continue
		}
		rank, badRank := strconv.Atoi(env(l.rank))
		size, badSize := strconv.Atoi(env(l.size))
		if badRank != nil || badSize != nil || rank < 0 || rank >= size || size > 1<<24 {
			return Place{}, fmt.Errorf("%s=%q and %s=%q are not a rank and a job's size", l.rank, env(l.rank), l.size, env(l.size))
		}
		return Place{Rank: rank, Size: size, Launcher: l.launcher}, nil
	}
	return Place{Size: 1}, nil
}

// Rank 0 takes the first free one of a few ports that follow from the job's id.
// They lie below those that Linux hands out.
const firstPort, portRange, portsTried = 20000, 12000, 4

// A meeting is where the ranks of another launcher's job find rank 0.
type meeting struct {
	job     string
	hosts   []string // rank 0 is on one of them
	slurm   bool     // those are its NodeNames
	ports   []int
	oneHost bool
	secret  string // the launcher's own key for the job
}

func meetingIn(env func(string) string, p Place, within connection.PortRange) (m meeting, err error) {
	size := strconv.Itoa(p.Size)
	if p.Launcher == OpenMPI {
		m.job = env("PMIX_NAMESPACE")
		m.oneHost = env("OMPI_COMM_WORLD_LOCAL_SIZE") == size
		m.secret = env("OMPI_MCA_orte_precondition_transports")
		m.hosts = openMPIHosts(env)
	} else {
		if m.job = env("PMI_JOBID"); env("SLURM_JOB_ID") != "" {
			m.job = env("SLURM_JOB_ID") + "." + cmp.Or(env("SLURM_STEP_ID"), env("SLURM_STEPID"))
		}
		m.job = cmp.Or(hydraJob(env), m.job)
		m.oneHost = env("MPI_LOCALNRANKS") == size || env("SLURM_STEP_NUM_NODES") == "1"
		if m.slurm = !m.oneHost && env("SLURM_STEP_NODELIST") != "" && env("CO_ROOT") == ""; m.slurm {
			if m.hosts, err = slurmHosts(env); err != nil {
				return m, err
			}
		}
	}
	if m.oneHost {
		m.hosts = []string{"127.0.0.1"}
	}

	m.job = cmp.Or(env("CO_JOB"), m.job)
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(m.job))
	for i := range portsTried {
		m.ports = append(m.ports, firstPort+(int(sum.Sum32()%portRange)+i*2999)%portRange)
	}
	if within.First > 0 { // from its top, as all other listeners fill it from its bottom
		m.ports = nil
		for port := within.Last; port >= within.First && len(m.ports) < portsTried; port-- {
			m.ports = append(m.ports, port)
		}
	}
	if m.job == "" && len(m.ports) > 0 { // two such jobs can't be told apart, so the second must fail
		m.ports = m.ports[:1]
	}
	if root := env("CO_ROOT"); root != "" {
		d, err := connection.Parse(root)
		if err != nil || d.Transport != "tcp" || d.Host == "" {
			return m, fmt.Errorf("CO_ROOT=%q is not a host such as node1 or node1:4242", root)
		}
		ip, _ := netip.ParseAddr(d.Host)
		if m.hosts, m.oneHost = []string{d.Host}, ip.IsLoopback(); d.Port != 0 {
			m.ports = []int{d.Port}
		}
	}
	if len(m.hosts) == 0 && p.Rank != 0 && env("PRTE_LAUNCHED") == "" {
		return m, fmt.Errorf("%s does not say where rank 0 runs: set CO_ROOT to its host", p.Launcher)
	}
	return m, nil
}
