package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var jobSecret = []string{"CO_SECRET=4f1c0a7d9be2835566aa17c3d0e94b82"}

// fromCondaForge returns a program of the installation that a variable names.
func fromCondaForge(t *testing.T, variable, packages, program string) string {
	prefix := os.Getenv(variable)
	if prefix == "" {
		t.Skipf("needs %s=DIR, after micromamba create -p DIR -c conda-forge %s", variable, packages)
	}
	return filepath.Join(prefix, "bin", program)
}

// wallOf is a command whose picture is 120 by 90 with four ranks.
func (s *site) wallOf(model string) []string { return s.command("", model, "10")[2:] }

func TestNetlabOpenMPI5(t *testing.T) {
	mpirun := fromCondaForge(t, "CO_TEST_OPENMPI5", "openmpi=5", "mpirun")
	s := newSite(t)
	if s == nil {
		return
	}
	model := tetrahedron(t)
	run := func(env []string, hosts string, flags ...string) *process {
		return s.named(1, env, slices.Concat([]string{
			mpirun, "--allow-run-as-root", "--bind-to", "none", "--mca", "plm_ssh_agent", s.ssh, "-H", hosts,
		}, flags, s.wallOf(model))...)
	}
	a, b := run(nil, "h1,h2,h3,h4"), run(nil, "h4,h3,h2,h5") // rank 0 is on mpirun's host, and is not
	a.showed(model, 120, 90)
	b.showed(model, 120, 90)
	run(jobSecret, "h3:2,h2:2", "-x", "CO_SECRET").showed(model, 120, 90)
	run(nil, "h2:4").showed(model, 120, 90)
	s.becomesIdle()
}

func TestNetlabMPICH(t *testing.T) {
	mpiexec := fromCondaForge(t, "CO_TEST_MPICH", "mpich", "mpiexec")
	s := newSite(t)
	if s == nil {
		return
	}
	// Each job's rank 0 starts only when the other ranks of both are looking for it.
	model, started := tetrahedron(t), t.TempDir()
	const together = `touch "$0/$$"; [ $PMI_RANK != 0 ] || until [ $(ls "$0" | wc -l) -ge 8 ]; do sleep 0.01; done; exec "$@"`
	wide := slices.Concat([]string{mpiexec, "-n", "4", "sh", "-c", together, started}, s.wallOf(model))
	a, b := s.named(1, nil, wide...), s.named(1, nil, append(wide, "-size", "30x60")...)
	a.showed(model, 120, 90)
	b.showed(model, 90, 60)

	ssh := filepath.Join(t.TempDir(), "ssh")
	if err := os.WriteFile(ssh, []byte("#!/bin/sh\nexec "+s.ssh+` "$@"`), 0o700); err != nil {
		t.Fatal(err)
	}
	s.named(1, append(jobSecret, "CO_ROOT=h3"),
		slices.Concat([]string{mpiexec, "-launcher", "ssh", "-launcher-exec", ssh, "-hosts", "h3,h2,h4,h5", "-n", "4"}, s.wallOf(model))...).showed(model, 120, 90)
	s.becomesIdle()
}

// No NodeName resolves. Nothing here uses a cgroup.
const slurmConf = `ClusterName=lab
SlurmctldHost=h1
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=bf_interval=1,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/%n
SlurmctldPidFile=DIR/controller.pid
SlurmdPidFile=DIR/%n.pid
MailProg=/bin/true
NodeName=n0[1-3] NodeHostname=h[2-4] NodeAddr=198.18.0.[2-4] CPUs=4
PartitionName=all Nodes=ALL Default=YES
`

func TestNetlabSlurm(t *testing.T) {
	s := newSite(t, "srun", "slurmctld", "slurmd")
	if s == nil {
		return
	}
	dir, model := t.TempDir(), tetrahedron(t)
	for name, text := range map[string]string{"slurm.conf": strings.ReplaceAll(slurmConf, "DIR", dir), "cgroup.conf": "CgroupPlugin=cgroup/v1\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := append(jobSecret, "SLURM_CONF="+dir+"/slurm.conf")
	s.named(1, env, "slurmctld", "-D").Expect("Running as primary")
	for k := 1; k <= 3; k++ {
		s.named(k+1, env, "sh", "-ec", `mkdir "$0/$1"; exec slurmd -D -N "$1"`, dir, fmt.Sprint("n0", k)).Expect("slurmd started")
	}
	srun := func(env []string, args ...[]string) *process {
		return s.named(1, env, append([]string{"srun", "--kill-on-bad-exit"}, slices.Concat(args...)...)...)
	}
	wall, words := s.wallOf(model), strings.Fields
	srun(env, words("-N3 -n4"), wall).showed(model, 120, 90)
	srun(env, words("-N3 -n4 --mpi=pmi2"), wall).showed(model, 120, 90)
	srun(env, words("-w n03"), wall, words(": -N2 -n3 -w n01,n02"), wall).showed(model, 120, 90)
	srun(append(env, "CO_PORTS=4300-4309"), words("-n4 -m arbitrary -w n03,n02,n01,n01"), wall).showed(model, 120, 90)

	// Without scontrol the names lead nowhere, and the ranks say so.
	srun(env, words("-N3 -n4 env PATH=/nowhere"), wall).Expect(`still looking for rank 0.*not on n01.*CO_ROOT.*lookup n01`)
	s.named(1, env, "scancel", "--user=root").Succeeds()
}
