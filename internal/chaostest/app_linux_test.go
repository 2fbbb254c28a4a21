package chaostest_test

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

const (
	largeEvery = 10 // frames
	hugeEvery  = 10 // large changes
	heightTime = 700 * time.Millisecond
	grace      = 250 * time.Millisecond
)

// change makes a small change, and at times a large one that does not compress.
func (w *world) change(random *rand.Rand) {
	w.Frame++
	if label := strconv.Itoa(random.IntN(8)); random.IntN(3) == 0 {
		delete(w.Labels, label)
	} else {
		w.Labels[label] = random.Uint32()
	}
	if w.Frame%largeEvery == 1 {
		w.Mesh = w.Mesh[:0]
		size := groupProof + random.IntN(6*groupProof)
		if w.Frame > 1 && random.IntN(hugeEvery) == 0 {
			size *= 12 // up to 5 MiB: past the size of mapped buffers, and a group's window
		}
		for len(w.Mesh) < size {
			w.Mesh = binary.LittleEndian.AppendUint64(w.Mesh, random.Uint64())
		}
	}
	w.Mesh[random.IntN(len(w.Mesh))]++
}

func (w *worker) commitScene(ctx context.Context) {
	random, value := w.random("commit"), world{Labels: map[string]uint32{}}
	value.change(rand.New(rand.NewPCG(w.seed, 0)))
	w.log(event{Kind: offer, What: scene, Version: uint64(object.First), Sum: value.sum()})
	master, err := object.Register(w.node, &value, object.Name(scene))
	must(err)
	defer w.close(scene, master.Close)
	for pause(ctx, frameTime) {
		value.change(random)
		id, next := master.Ref().ID.String(), uint64(master.Version()+1)
		w.log(event{Kind: offer, What: scene, Master: id, Version: next, Sum: value.sum()})
		_ = w.call(ctx, "commit scene", callLimit, func(ctx context.Context) error {
			_, err := master.Commit(ctx)
			return err
		})
	}
}

// commitHeights owns a barrier, whose height moves between two and all of the processes.
func (w *worker) commitHeights(ctx context.Context, name string) {
	random, options := w.random("commit "+name), []barrier.Option{barrier.Name(name)}
	if name == elastic {
		options = append(options, barrier.Elastic(grace))
	}
	w.log(event{Kind: offer, What: name, Version: uint64(object.First), Height: hosts})
	master, err := barrier.New(w.node, hosts, options...)
	must(err)
	defer w.close(name, master.Close)
	for ctx.Err() == nil {
		height := 2 + random.IntN(hosts-1)
		if height == master.Height() {
			continue
		}
		must(master.SetHeight(height))
		ref := master.Ref()
		w.log(event{Kind: offer, What: name, Master: ref.ID.String(), Version: uint64(ref.Version + 1), Height: height})
		_ = w.call(ctx, "commit "+name, callLimit, func(ctx context.Context) error {
			_, err := master.Commit(ctx)
			return err
		})
		if random.IntN(4) > 0 { // else the master runs ahead of the rounds
			pause(ctx, heightTime)
		}
	}
}
