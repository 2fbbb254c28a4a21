// Package launch starts the processes of a cluster, and tells each where it stands.
//
// [Run] is the launcher behind "collage run": it starts a program several times, here or over
// ssh. Such a program needs only [co.Config.RegisterFlags]. One that calls [Start] in place of
// [co.Start] also learns its rank and meets rank 0, and does so under srun and mpirun too:
//
//	var cfg co.Config
//	cfg.RegisterFlags(flag.CommandLine)
//	flag.Parse()
//	node, place, err := launch.Start(ctx, cfg)
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/co"
)

// ErrNotJoined is matched by the error for a process that succeeded, but never joined.
var ErrNotJoined = errors.New("ended without joining")

// joinLag is how far the news of a join may trail that of the process's end.
const joinLag = time.Second

// Run starts the job's processes, and returns when all have ended. It stops the rest when one
// fails (an [*ExitError]), when they don't join in time (an error that names them and matches
// context.DeadlineExceeded), or when ctx ends. They also stop if this process is killed.
// A job of Processes instead goes on while any runs or is to be restarted, and then returns its first failure.
// Each host needs /bin/sh and the program, and nothing of Collage.
func Run(ctx context.Context, job Job) error {
	hosts, err := job.prepare()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	joining := ctx
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		joining, cancel = context.WithTimeout(ctx, job.Timeout)
		defer cancel()
	}
	l := &launcher{job: &job, hosts: hosts, news: make(chan news, 5*len(hosts))}
	defer l.helpers.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	job.Node.Logger = slog.New(quietAfter{cmp.Or(job.Node.Logger, slog.Default()).Handler(), running})
	if l.node, err = co.Start(joining, job.Node); err != nil {
		return err
	}
	defer l.node.Close()
	if job.Listening != nil {
		if err := job.Listening(l.node); err != nil {
			return err
		}
	}
	if len(job.Processes) > 0 {
		return l.supervise(running)
	}

	l.watchJoins(running)
	if err = l.startAll(running); err == nil {
		err = l.follow(ctx, joining)
	}
	stop()
	l.running.Wait()
	if exit, ok := errors.AsType[*ExitError](err); ok {
		p := l.processes[exit.Rank]
		exit.LastLine, exit.unreached = p.lastLine, !p.started.Load()
	}
	return err
}

type launcher struct {
	job       *Job
	hosts     []Host // by rank
	node      *co.Node
	processes []*process
	news      chan news // has room for each kind from each rank

	running, helpers sync.WaitGroup
}

type news struct {
	kind newsKind
	rank int
	err  error
}

type newsKind int

const (
	hasStarted newsKind = iota
	hasJoined
	isMeeting // it has joined, and counts once it has reached rank 0
	hasEnded
	endedAWhileAgo
)

func (l *launcher) watchJoins(ctx context.Context) {
	id := l.job.Node.Labels[jobLabel]
	askRoot.Handle(l.node, func(context.Context, *co.Peer, struct{}) (co.ID, error) {
		for _, p := range l.node.Peers() {
			if rank, ok := rankOf(p, id, len(l.hosts)); ok && rank == 0 {
				return p.ID(), nil
			}
		}
		return co.ID{}, errors.New("rank 0 has not joined")
	})
	met := make([]atomic.Bool, len(l.hosts))
	hasMet.Handle(l.node, func(_ context.Context, from *co.Peer, _ struct{}) (struct{}, error) {
		if rank, ok := rankOf(from, id, len(met)); ok && !met[rank].Swap(true) {
			l.news <- news{kind: hasJoined, rank: rank}
		}
		return struct{}{}, nil
	})
	events := l.node.Events(ctx)
	l.helpers.Go(func() {
		seen := make([]bool, len(l.hosts))
		for e := range events {
			if rank, ok := rankOf(e.Peer, id, len(seen)); ok && !seen[rank] {
				if seen[rank] = true; e.Peer.Labels()[meetsLabel] != "" {
					l.news <- news{kind: isMeeting, rank: rank}
				} else if !met[rank].Swap(true) {
					l.news <- news{kind: hasJoined, rank: rank}
				}
			}
		}
	})
}

func (l *launcher) startAll(ctx context.Context) error {
	out, logins, remote := &printer{}, loginsFor(l.hosts), anyRemote(l.hosts)
	for rank, host := range l.hosts {
		s, err := l.job.scriptFor(rank, l.hosts, l.node.Addr())
		if err != nil {
			return err
		}
		p := &process{job: l.job, rank: rank, host: host, script: s, logins: logins[host.Name], out: out}
		if p.prefix = fmt.Sprintf("[%d] ", rank); remote {
			p.prefix = fmt.Sprintf("[%d %s] ", rank, host.Name)
		}
		l.processes = append(l.processes, p)
		l.running.Go(func() {
			p.run(ctx,
				func() { l.news <- news{kind: hasStarted, rank: rank} },
				func(err error) { l.news <- news{hasEnded, rank, err} })
		})
	}
	return nil
}

// follow returns once all have joined and succeeded, or with the reason to stop them.
func (l *launcher) follow(ctx, joining context.Context) error {
	awaited := hasJoined
	if l.job.NoJoin {
		awaited = hasStarted
	}
	present, meeting := make([]bool, len(l.hosts)), make([]bool, len(l.hosts))
	missing, running, timeout := len(present), len(present), joining.Done()
	for missing > 0 || running > 0 {
		var n news
		select {
		case n = <-l.news:
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return l.timedOut(present, meeting)
		}
		switch {
		case n.err != nil:
			return n.err
		case n.kind == awaited:
			present[n.rank] = true
			if missing--; missing == 0 {
				if timeout = nil; l.job.Joined != nil {
					l.helpers.Go(func() { l.job.Joined(l.node) })
				}
			}
		case n.kind == isMeeting:
			meeting[n.rank] = true
		case n.kind == hasEnded:
			if running--; !present[n.rank] {
				defer time.AfterFunc(joinLag, func() { l.news <- news{kind: endedAWhileAgo, rank: n.rank} }).Stop()
			}
		case n.kind != endedAWhileAgo || present[n.rank]:
		case !l.job.NoJoin:
			return fmt.Errorf("rank %d on %s %w", n.rank, l.hosts[n.rank].Name, ErrNotJoined)
		case !l.processes[n.rank].started.Load():
			return fmt.Errorf("rank %d on %s ended without starting the program", n.rank, l.hosts[n.rank].Name)
		}
	}
	return nil
}

func (l *launcher) timedOut(present, meeting []bool) error {
	hint := ""
	who := absent(present, func(rank int) string {
		text := fmt.Sprintf("rank %d on %s", rank, l.hosts[rank].Name)
		if !l.processes[rank].started.Load() {
			text += " (no login yet)"
		} else if meeting[rank] && present[0] {
			text += " (it has joined, but can't reach rank 0)"
			hint = "; behind a firewall, open a range of ports on all hosts, and name it with --ports"
		}
		return text
	})
	return fmt.Errorf("after %v, still waiting for %s%s: %w", l.job.Timeout, who, hint, context.DeadlineExceeded)
}

// absent names the first few ranks that are not present.
func absent(present []bool, name func(rank int) string) string {
	const most = 16
	var names []string
	for rank, here := range present {
		if !here {
			names = append(names, name(rank))
		}
	}
	if len(names) > most {
		names = append(names[:most], "and "+strconv.Itoa(len(names)-most)+" more")
	}
	return strings.Join(names, ", ")
}
