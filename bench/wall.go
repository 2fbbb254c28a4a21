package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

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

// commitWhenTold is a master that commits the next content at each word from the parent, and reports when it began.
func (w wall) commitWhenTold(ctx context.Context, parent *harness.Parent, content func(number int) []byte) error {
	return w.asMaster(ctx, parent, func(master *object.Master, value *scene) error {
		for value.Number < w.Commits {
			if err := parent.Recv(new(string)); err != nil {
				return err
			}
			value.Number++
			value.Data = content(value.Number)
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
