package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

// A Process has a command of its own, and may end while the others go on. It gets no rank.
type Process struct {
	// Name is its node's, and is unique in the job.
	Name string
	// Host is as [Host.Name]. The default is this host.
	Host string
	// Command and Env are as a Job's. Env is added to that of the Job.
	Command, Env []string
	// Multicast is the address of a multicast group for its node to join.
	Multicast string
	// Restart says when it is started again.
	Restart Restart
}

// Restart says when a [Process] is started again.
type Restart int

// A failure is any exit code but 0, and the loss of the way to its host.
const (
	OnFailure Restart = iota
	Always
	Never
)

// The pause before a restart doubles, and starts anew after a process has run for steadyTime.
const firstPause, longestPause, steadyTime = 250 * time.Millisecond, 8 * time.Second, 30 * time.Second

// Check returns an error if the process's settings are invalid. [Run] makes the same check.
func (p Process) Check() error {
	if p.Name == "" || harmless([]byte(p.Name)) != p.Name {
		return fmt.Errorf("%q is not a name: want text without invisible characters", p.Name)
	}
	return cmp.Or(p.host().check(), checkCommand(p.Command, p.Env))
}

func (p Process) host() Host { return Host{Name: cmp.Or(p.Host, "localhost")} }

func (j *Job) processHosts() (hosts []Host, _ error) {
	if len(j.Command) > 0 || j.N != 0 || len(j.Hosts) > 0 || len(j.Processes) > maxRanks {
		return nil, fmt.Errorf("a list of up to %d processes takes the place of a command, its number and its hosts", maxRanks)
	}
	for i, p := range j.Processes {
		if err := cmp.Or(p.Check(), checkCommand(p.Command, j.Env)); err != nil {
			return nil, fmt.Errorf("process %q: %w", p.Name, err)
		}
		if slices.ContainsFunc(j.Processes[:i], func(other Process) bool { return other.Name == p.Name }) {
			return nil, fmt.Errorf("two processes are named %q", p.Name)
		}
		hosts = append(hosts, p.host())
	}
	return hosts, nil
}

// supervise returns once no process runs or is to be started again, with the first failure among those.
func (l *launcher) supervise(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if l.job.Joined != nil {
		l.helpers.Go(func() { l.awaitNames(ctx) })
	}
	var (
		running sync.WaitGroup
		first   sync.Once
		failure error
	)
	out, logins := &printer{}, loginsFor(l.hosts)
	for i, host := range l.hosts {
		running.Go(func() {
			if err := l.keepRunning(ctx, i, logins[host.Name], out); err != nil {
				first.Do(func() { failure = err })
			}
		})
	}
	running.Wait()
	return cmp.Or(ctx.Err(), failure)
}

func (l *launcher) awaitNames(ctx context.Context) {
	missing := map[string]bool{}
	for _, p := range l.job.Processes {
		missing[p.Name] = true
	}
	for e := range l.node.Events(ctx) {
		if delete(missing, e.Peer.Name()); len(missing) == 0 {
			l.job.Joined(l.node)
			return
		}
	}
}

func (l *launcher) keepRunning(ctx context.Context, index int, logins chan struct{}, out *printer) error {
	spec, secret := l.job.Processes[index], node.Of(l.node).Secret
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		s, err := l.job.scriptForProcess(spec, l.node.Addr(), secret())
		if err != nil {
			return err
		}
		p := &process{job: l.job, rank: index, host: spec.host(), script: s, logins: logins, out: out, prefix: "[" + spec.Name + "] ", secret: secret}
		began := time.Now()
		if p.run(ctx, func() {}, func(outcome error) { err = outcome }); ctx.Err() != nil {
			return nil
		}
		if exit, ok := errors.AsType[*ExitError](err); ok {
			exit.Name, exit.LastLine, exit.unreached = spec.Name, p.lastLine, !p.started.Load()
		}
		news := spec.Name + " has ended"
		if err != nil {
			news = err.Error()
		}
		if spec.Restart == Never || spec.Restart == OnFailure && err == nil {
			out.print(l.job.Stderr, "launcher: ", news)
			return err
		}
		if p.started.Load() && time.Since(began) > steadyTime {
			pause = firstPause
		}
		out.print(l.job.Stderr, "launcher: ", fmt.Sprintf("%s; starting it again in %v", news, pause))
		if wait.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}
