package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/sitefile"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/launch"
)

func init() { commands = append(commands, runCommand) }

type runOptions struct {
	job                  launch.Job
	hosts, hostFile, ssh string
	env                  []string
}

func runCommand(a *cli.App) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] {-f FILE | -- PROGRAM [ARG...]}",
		Short: "Start a program several times, here or over ssh, as one cluster",
		Long: `Start a program several times, here or over ssh, as one cluster.

Each process gets CO_JOIN, CO_SECRET, CO_RANK and CO_SIZE, and has --timeout to join (30s unless
given). All are stopped when one fails or this command ends, and the exit code is that of the
first failure. With remote hosts and no secret, one is made for the run.

With --file, each process has its own host and command. One that fails is started again while
the rest go on, and all follow a change of the secret's file.`,
		Example: `  collage run -f wall.toml
  collage run -n 5 -- ./wall -serve
  collage run --hosts localhost,left:2,me@right:2 -- ./wall
  collage run --hostfile hosts.txt --no-join -- uptime`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(a, cmd, args); err != nil {
				return cli.Usage("%w", err)
			}
			stop := func() {}
			o.job.Listening = func(n *co.Node) (err error) {
				stop, err = a.Operate(n)
				return err
			}
			err := launch.Run(cmd.Context(), o.job)
			stop()
			if exit, ok := errors.AsType[*launch.ExitError](err); ok {
				return &cli.ExitError{Code: exit.Code, Err: err}
			} else if errors.Is(err, launch.ErrInvalid) {
				return cli.Usage("%w", err)
			} else if errors.Is(err, launch.ErrNotJoined) {
				return fmt.Errorf("%w; for a program that starts no node, use --no-join", err)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false) // what follows the program is its own
	f.IntVarP(&o.job.N, "processes", "n", 0, "`number` of processes (default: one for each slot)")
	f.StringVarP(&o.hosts, "hosts", "H", "", "`list` such as node1,me@node2:4, where 4 is the slots (default: this host)")
	f.StringVar(&o.hostFile, "hostfile", "", "`file` of hosts, as for MPI")
	f.StringVar(&o.ssh, "ssh", "ssh", "`command` that reaches a host, with its options; split at spaces")
	f.StringArrayVarP(&o.env, "env", "x", nil, "`NAME=value` for each process, or NAME to pass this one's on")
	f.BoolVar(&o.job.NoJoin, "no-join", false, "don't wait for the processes to join")
	f.DurationVar(&o.job.Grace, "grace", 5*time.Second, "`time` between SIGTERM and SIGKILL")
	cmd.MarkFlagsMutuallyExclusive("hosts", "hostfile")
	a.AddOperateFlags(cmd)
	return cmd
}

func (o *runOptions) complete(a *cli.App, cmd *cobra.Command, args []string) (err error) {
	job, given := &o.job, cmd.Flags().Changed
	switch {
	case a.JSON:
		return errors.New("run passes on its program's output, and has no --json")
	case a.Site == nil && len(args) == 0:
		return errors.New("name a program, or a file with -f; see 'collage run --help'")
	case a.Site != nil && (len(args) > 0 || given("processes") || given("hosts") || given("hostfile") || given("no-join")):
		return errors.New("the file names the programs and their hosts: leave them off the command line")
	case given("processes") && job.N < 1:
		return fmt.Errorf("-n %d: want 1 or more", job.N)
	case given("hosts"):
		job.Hosts, err = launch.ParseHosts(o.hosts)
	case given("hostfile"):
		job.Hosts, err = launch.ReadHosts(o.hostFile)
	}
	if err != nil {
		return err
	}
	for _, entry := range o.env {
		if strings.HasPrefix(entry, "CO_SECRET=") {
			return errors.New("anyone can read a command line: export CO_SECRET, or use --secret-file")
		}
		if !strings.Contains(entry, "=") {
			value, ok := os.LookupEnv(entry)
			if !ok {
				return fmt.Errorf("--env %s: no such variable is set", entry)
			}
			entry += "=" + value
		}
		job.Env = append(job.Env, entry)
	}
	// The library takes zero for its default.
	if job.Grace = cmp.Or(job.Grace, 1); given("timeout") {
		job.Timeout = cmp.Or(a.Timeout, -1)
	}
	job.Command, job.SSH, job.Stdout, job.Stderr = args, strings.Fields(o.ssh), a.Out, a.Err
	job.Node = a.Node
	job.Node.Labels = map[string]string{cli.ToolLabel: "run"}
	maps.Copy(job.Node.Labels, a.Node.Labels)
	if a.Site != nil {
		o.useSite(a.Site, given)
	}
	if !job.NoJoin {
		job.Joined = func(n *co.Node) { fmt.Fprintln(a.Err, "collage: all have joined at", n.Addr()) }
	}
	return nil
}

func (o *runOptions) useSite(site *sitefile.Site, given func(flag string) bool) {
	job := &o.job
	job.Processes, job.Dir, job.Env, job.Node.Join = site.Processes, site.Dir, slices.Concat(site.Env, job.Env), nil
	if len(site.SSH) > 0 && !given("ssh") {
		job.SSH = site.SSH
	}
	if !given("listen") {
		d := site.Address
		if !site.OnLoopback() {
			d.Host = "" // its name may mean loopback here
		}
		job.Node.Listen = []string{d.String()}
	}
}
