package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func init() {
	harness.Register(harness.Row{
		Name:   "multicast/commit",
		About:  "commits of 32 MiB to 8 replicas over 1 Gbit/s, beside the same without a group",
		Netlab: []string{"--hosts", "9", "--rate", "1gbit"},
		Sides: []harness.Side{
			{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) { return largeCommits(t, true, 3) }},
			{Name: "TCP", Run: func(t *harness.Trial) (harness.Values, error) { return largeCommits(t, false, 1) }},
		},
		Figures: []harness.Figure{
			{Name: "first", Unit: "MB/s", AtLeast: 90},
			{Name: "later", Unit: "MB/s", AtLeast: 90},
			{Name: "first", Unit: "MB/s", Beside: []string{"TCP"}},
		},
	})
}

// A wall is a master on host 1, and its replicas on the next hosts.
type wall struct {
	Replicas int
	Group    bool
	Commits  int
	Size     int  // the bytes that each commit changes
	Whole    bool // commits are snapshots, and not differences

	Host int
	Join []string
}

type scene struct {
	Number int // of the commit, from 1
	Data   []byte
}

// start returns once all have mapped, and the group is in use.
func (w wall) start(t *harness.Trial, masterRole, replicaRole harness.Role[wall]) (master *harness.Child, replicas []*harness.Child, err error) {
	w.Host = 1
	master = masterRole.StartOn(t, 1, w)
	if w.Join, err = harness.Gather[string](master); err != nil {
		return nil, nil, err
	}
	for w.Host = 2; w.Host <= w.Replicas+1; w.Host++ {
		replicas = append(replicas, replicaRole.StartOn(t, w.Host, w))
	}
	_, err = harness.Gather[bool](append([]*harness.Child{master}, replicas...)...)
	return master, replicas, err
}

func (w wall) node(ctx context.Context) (*co.Node, error) {
	listen := []string{"tcp://" + harness.HostIP(w.Host) + ":0"}
	if w.Group {
		listen = append(listen, groupAddress)
	}
	return co.Start(ctx, co.Config{Listen: listen, Join: w.Join, Insecure: true})
}

// asMaster is a master's part around its commits. It fails unless they went through the group.
func (w wall) asMaster(ctx context.Context, parent *harness.Parent, commits func(*object.Master, *scene) error) error {
	node, err := w.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	var value scene
	opts := []object.RegisterOption{object.Name("scene")}
	if w.Whole {
		opts = append(opts, object.Snapshots())
	}
	master, err := object.Register(node, &value, opts...)
	if err != nil {
		return err
	}
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	if w.Group && !eventually(ctx, 10*time.Second, func() bool { return node.Stats().Groups[0].Peers == w.Replicas }) {
		return fmt.Errorf("not all replicas hear the group: %+v", node.Stats().Groups[0])
	}
	if err := parent.Send(true); err != nil {
		return err
	}
	if err := commits(master, &value); err != nil {
		return err
	}
	if err := parent.Recv(new(string)); err != nil { // all have synced
		return err
	}
	if w.Group {
		stats := node.Stats().Groups[0]
		fmt.Fprintf(os.Stderr, "master: %+v\n", stats) // for -v
		if all := uint64(w.Commits * w.Size); stats.BytesSent < all*9/10 {
			return fmt.Errorf("the group carried only %d of %d bytes", stats.BytesSent, all)
		}
	}
	return parent.Finish(true)
}

// finish has the master check its counters, and ends the run.
func finish(master *harness.Child, replicas []*harness.Child) error {
	if err := master.Send("synced"); err != nil {
		return err
	}
	if err := master.Recv(new(bool)); err != nil {
		return err
	}
	return harness.Stop(append(replicas, master)...)
}

// asReplica syncs to each commit in turn, and has each check it.
func (w wall) asReplica(ctx context.Context, parent *harness.Parent, each func(value *scene, synced int64) error) error {
	node, err := w.node(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	var value scene
	replica, err := object.Map(ctx, node, object.Named("scene"), &value)
	if err != nil {
		return err
	}
	if err := parent.Send(true); err != nil {
		return err
	}
	for number := 1; number <= w.Commits; number++ {
		if _, err := replica.Sync(ctx, object.Next); err != nil {
			return err
		}
		if value.Number != number {
			return fmt.Errorf("got commit %d in place of %d", value.Number, number)
		}
		if err := each(&value, now()); err != nil {
			return fmt.Errorf("commit %d: %w", number, err)
		}
	}
	<-ctx.Done()
	return nil
}

var errWrongBytes = errors.New("its bytes are wrong")

// largeCommits times each from the call of Commit to the return of the slowest Sync.
func largeCommits(t *harness.Trial, group bool, commits int) (harness.Values, error) {
	w := wall{Replicas: 8, Group: group, Commits: commits, Size: 32 << 20}
	if t.Quick {
		w.Size /= 8
	}
	master, replicas, err := w.start(t, largeMaster, largeReplica)
	if err != nil {
		return nil, err
	}
	var rates []float64
	for range commits {
		var start int64
		if err := master.Send("commit"); err != nil {
			return nil, err
		}
		if err := master.Recv(&start); err != nil {
			return nil, err
		}
		synced, err := harness.Gather[int64](replicas...)
		if err != nil {
			return nil, err
		}
		rates = append(rates, megabytesPerSecond(int64(w.Size), slices.Max(synced)-start))
		// Only now, so that no check takes a core from a replica that is still receiving.
		if err := tell("check", replicas...); err != nil {
			return nil, err
		}
		if _, err := harness.Gather[bool](replicas...); err != nil {
			return nil, err
		}
	}
	values := harness.Values{"first": rates[0]}
	if len(rates) > 1 {
		values["later"] = harness.Quantile(rates[1:], 0.5)
	}
	return values, finish(master, replicas)
}

var largeMaster = harness.NewRole("large master", func(ctx context.Context, parent *harness.Parent, w wall) error {
	return w.asMaster(ctx, parent, func(master *object.Master, value *scene) error {
		for value.Number < w.Commits {
			if err := parent.Recv(new(string)); err != nil {
				return err
			}
			value.Number++
			value.Data = random(w.Size, byte(value.Number))
			start := now()
			if _, err := master.Commit(ctx); err != nil {
				return err
			}
			if err := parent.Send(start); err != nil {
				return err
			}
		}
		return nil
	})
})

var largeReplica = harness.NewRole("large replica", func(ctx context.Context, parent *harness.Parent, w wall) error {
	return w.asReplica(ctx, parent, func(value *scene, synced int64) error {
		if err := parent.Send(synced); err != nil {
			return err
		}
		if err := parent.Recv(new(string)); err != nil {
			return err
		}
		if !bytes.Equal(value.Data, random(w.Size, byte(value.Number))) {
			return errWrongBytes
		}
		return parent.Send(true)
	})
})
