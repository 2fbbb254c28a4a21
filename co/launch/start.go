package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/wait"
)

// RankLabel is the label that holds a launched node's rank.
const RankLabel = "collage.rank"

const (
	jobLabel = "collage.job"
	// A rank with meetsLabel tells a launcher that has it too when it has reached rank 0.
	meetsLabel = "collage.meets"
)

var (
	askRoot = co.NewCommand[struct{}, co.ID]("launch:root")
	allHere = co.NewCommand[struct{}, struct{}]("launch:all-here")
	hasMet  = co.NewCommand[struct{}, struct{}]("launch:has-met")

	errOtherJob = errors.New("that node belongs to another job")
)

// Start is [co.Start] for a process of a job, under "collage run", srun or mpirun. Every rank
// calls it, and it returns once all are connected to rank 0, or when ctx ends. Without a
// launcher it only starts the node.
//
// CO_ROOT names rank 0's host, with a port if wanted, where the launcher does not.
// Open MPI leaves processes behind when it is killed, so under it this process gets SIGTERM
// if its parent ends while the node is open.
func Start(ctx context.Context, cfg co.Config) (*co.Node, Place, error) {
	return start(ctx, cfg, os.Getenv)
}

func start(ctx context.Context, cfg co.Config, env func(string) string) (*co.Node, Place, error) {
	p, err := placeIn(env)
	if err != nil {
		return nil, p, err
	}
	parent, m := os.Getppid(), meeting{job: env("CO_JOB")}
	if p.Launcher != Collage && p.Size > 1 {
		if m, err = meetingIn(env, p, cfg.Ports); err == nil && p.Launcher == OpenMPI {
			err = m.askOpenMPI5(ctx, env, p, secured(cfg))
		}
	}
	var node *co.Node
	if err == nil {
		node, err = m.startNode(ctx, cfg, p)
	}
	if err == nil {
		if p.Launcher == OpenMPI {
			endWith(parent, node)
		}
		if p.Rank == 0 {
			err = gather(ctx, node, m.job, p.Size)
		} else {
			p.Root, err = m.attend(ctx, node, p)
		}
		if err != nil {
			_ = node.Close()
		}
	}
	if err != nil && p.Launcher != "" {
		return nil, p, fmt.Errorf("rank %d of %d: %w", p.Rank, p.Size, err)
	}
	return node, p, err
}

func (m meeting) startNode(ctx context.Context, cfg co.Config, p Place) (node *co.Node, err error) {
	if p.Launcher != "" {
		cfg.Labels = labelled(labelled(cfg.Labels, jobLabel, m.job), RankLabel, strconv.Itoa(p.Rank))
	}
	if p.Launcher == Collage && len(cfg.Join) == 0 {
		return nil, errors.New("the Config does not join the launcher: call its RegisterFlags")
	}
	if p.Launcher == Collage && p.Rank != 0 {
		cfg.Labels[meetsLabel] = "1"
	}
	if m.ports == nil {
		return co.Start(ctx, cfg)
	}
	host := "127.0.0.1"
	if !m.oneHost {
		if host = ""; !secured(cfg) {
			cfg.Secret = m.secret
		}
		if !secured(cfg) {
			return nil, errors.New(`a job on several hosts needs a secret: export CO_SECRET="$(collage keygen)" to all ranks`)
		}
	}
	if p.Rank != 0 {
		if !m.oneHost {
			cfg.Listen = reachable(cfg.Listen)
		}
		return co.Start(ctx, cfg)
	}
	own := slices.Clip(cfg.Listen)
	for _, port := range m.ports {
		cfg.Listen = append(own, tcp(host, port))
		if node, err = co.Start(ctx, cfg); !errno.Is(err, syscall.EADDRINUSE) {
			return node, err
		}
	}
	return nil, fmt.Errorf("%w; CO_JOB or CO_ROOT can give this job other ports", err)
}

func tcp(host string, port int) string { return "tcp://" + net.JoinHostPort(host, strconv.Itoa(port)) }

func rankOf(p *co.Peer, job string, size int) (int, bool) {
	labels := p.Labels()
	rank, err := strconv.Atoi(labels[RankLabel])
	return rank, err == nil && labels[jobLabel] == job && 0 <= rank && rank < size
}

// gather is rank 0's part: it waits for the others, and lets them go on.
func gather(ctx context.Context, node *co.Node, job string, size int) error {
	if size == 1 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	present := make([]bool, size)
	present[0] = true
	var others []*co.Peer
	for e := range node.Events(ctx) {
		switch rank, ok := rankOf(e.Peer, job, size); {
		case !ok:
		case slices.Contains(others, e.Peer):
			return fmt.Errorf("rank %d went before all had come: %w", rank, co.ErrPeerLost)
		case e.Kind == co.Joined && present[rank] && job == "":
			return fmt.Errorf("rank %d has come twice, so two jobs are mixed: give each a CO_JOB of its own", rank)
		case e.Kind == co.Joined && !present[rank]:
			present[rank] = true
			if others = append(others, e.Peer); len(others) == size-1 {
				return allHere.Send(ctx, struct{}{}, others...)
			}
		}
	}
	who := absent(present, func(rank int) string { return "rank " + strconv.Itoa(rank) })
	return fmt.Errorf("still waiting for %s: %w", who, ctx.Err())
}

// attend is the other ranks' part: it finds rank 0, and waits for its word.
func (m meeting) attend(ctx context.Context, node *co.Node, p Place) (root *co.Peer, err error) {
	waiting, done := context.WithCancel(ctx)
	defer done()
	told := make(chan struct{})
	tell := sync.OnceFunc(func() { close(told); done() })
	allHere.Handle(node, func(context.Context, *co.Peer, struct{}) (struct{}, error) {
		tell()
		return struct{}{}, nil
	})
	events := node.Events(waiting)
	if p.Launcher == Collage {
		root, err = retry(ctx, func(ctx context.Context) (*co.Peer, error) { return m.askLauncher(ctx, node) })
	} else {
		root, err = m.search(ctx, node, p.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("find rank 0: %w", err)
	}
	for e := range events {
		if e.Peer == root && e.Kind != co.Joined {
			// Its word came before its goodbye, but may not have been handled yet.
			select {
			case <-waiting.Done():
			case <-time.After(joinLag):
				return nil, fmt.Errorf("rank 0 went before all had come: %w", co.ErrPeerLost)
			}
		}
	}
	select {
	case <-told:
		return root, nil
	default:
		return nil, fmt.Errorf("wait for the other ranks: %w", ctx.Err())
	}
}

func (m meeting) askLauncher(ctx context.Context, node *co.Node) (*co.Peer, error) {
	for _, p := range node.Peers() {
		if labels := p.Labels(); labels[jobLabel] == m.job && labels[RankLabel] == "" {
			id, err := askRoot.Call(ctx, p, struct{}{})
			if err != nil {
				return nil, err
			}
			root, err := node.ConnectID(ctx, id)
			if err == nil && labels[meetsLabel] != "" {
				err = hasMet.Send(ctx, struct{}{}, p)
			}
			return root, err
		}
	}
	return nil, errors.New("the launcher is not connected")
}

func endWith(parent int, public *co.Node) {
	n := node.Of(public)
	n.Go(func() {
		for os.Getppid() == parent {
			if wait.Sleep(n.Context(), 250*time.Millisecond) != nil {
				return
			}
		}
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			_ = self.Signal(syscall.SIGTERM)
		}
	})
}
