package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

const changeSize = 64

func init() {
	harness.Register(harness.Row{
		Name:  "declared",
		About: "a declared change of 64 bytes to an object of 1 GiB, beside one of 1 KiB",
		Sides: []harness.Side{
			{Name: "ours", Run: declaredRun{Size: 1 << 30}.measure},
			{Name: "1 KiB", Run: declaredRun{Size: 1 << 10}.measure},
		},
		Figures: []harness.Figure{
			{Name: "commit", Unit: "µs", Beside: []string{"1 KiB"}, AtMost: 3},
			{Name: "synced", Unit: "µs", Beside: []string{"1 KiB"}, AtMost: 3},
		},
		Timeout: 5 * time.Minute,
	})
}

// A declaredRun has two series of commits: the first warms up, and the second is timed.
type declaredRun struct {
	Size    int
	Commits int // in each series
	Join    []string
}

type volume struct{ Data []byte }

// A series is what one side saw of its commits.
type series struct {
	At     int64   // when the first was begun, or the last was synced
	Median float64 // µs in Commit
}

// change is the place and the bytes of a commit. The places are scattered over the whole object.
func (r declaredRun) change(number int) (at int, data []byte) {
	return int(int64(number) * 2_654_435_761 % int64(r.Size-changeSize)), pattern(int64(number)*changeSize, changeSize)
}

func (r declaredRun) measure(t *harness.Trial) (harness.Values, error) {
	if r.Commits = 20_000; t.Quick {
		r.Commits, r.Size = 500, min(r.Size, 16<<20)
	}
	master := volumeMaster.Start(t, r)
	var err error
	if r.Join, err = harness.Gather[string](master); err != nil {
		return nil, err
	}
	replica := volumeReplica.Start(t, r)
	if err := replica.Recv(new(bool)); err != nil {
		return nil, err
	}
	var last []series
	for range 2 {
		if err := master.Send("commit"); err != nil {
			return nil, err
		}
		if last, err = harness.Gather[series](master, replica); err != nil {
			return nil, err
		}
	}
	if err := master.Send("sum"); err != nil {
		return nil, err
	}
	sums, err := harness.Gather[uint32](master, replica)
	if err != nil {
		return nil, err
	}
	if sums[0] != sums[1] {
		return nil, fmt.Errorf("the replica at the end: %w", errWrongBytes)
	}
	synced := float64(last[1].At-last[0].At) / 1e3 / float64(r.Commits)
	return harness.Values{"commit": last[0].Median, "synced": synced}, harness.Stop(replica, master)
}

var volumeMaster = harness.NewRole("volume master", func(ctx context.Context, parent *harness.Parent, r declaredRun) error {
	node, err := co.Start(ctx, co.Config{NoSharedMemory: true})
	if err != nil {
		return err
	}
	defer node.Close()
	value := volume{random(r.Size, 1)}
	master, err := object.Register(node, &value, object.Name("volume"))
	if err != nil {
		return err
	}
	if err := parent.Send(node.Addr()); err != nil {
		return err
	}
	times := make([]float64, r.Commits)
	for n := range 2 {
		if err := parent.Recv(new(string)); err != nil {
			return err
		}
		first := now()
		for i := range times {
			at, data := r.change(n*r.Commits + i)
			copy(value.Data[at:], data)
			start := time.Now()
			if _, err := master.Commit(ctx, object.OnlyRange("Data", at, at+changeSize)); err != nil {
				return err
			}
			times[i] = float64(time.Since(start)) / 1e3
		}
		if err := parent.Send(series{first, harness.Quantile(times, 0.5)}); err != nil {
			return err
		}
	}
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	return parent.Finish(crc32.ChecksumIEEE(value.Data))
})

var volumeReplica = harness.NewRole("volume replica", func(ctx context.Context, parent *harness.Parent, r declaredRun) error {
	node, err := co.Start(ctx, co.Config{NoSharedMemory: true, Join: r.Join})
	if err != nil {
		return err
	}
	defer node.Close()
	var value volume
	replica, err := object.Map(ctx, node, object.Named("volume"), &value)
	if err != nil {
		return err
	}
	if err := parent.Send(true); err != nil {
		return err
	}
	for number := range 2 * r.Commits {
		if _, err := replica.Sync(ctx, object.Next); err != nil {
			return err
		}
		if at, data := r.change(number); !bytes.Equal(value.Data[at:at+changeSize], data) {
			return fmt.Errorf("commit %d: %w", number+1, errWrongBytes)
		}
		if (number+1)%r.Commits == 0 {
			if err := parent.Send(series{At: now()}); err != nil {
				return err
			}
		}
	}
	return parent.Finish(crc32.ChecksumIEEE(value.Data))
})
