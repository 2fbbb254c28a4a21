package chaos_test

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

const (
	largeEvery = 10 // frames
	heightTime = 700 * time.Millisecond
	grace      = 250 * time.Millisecond
)

// change makes a small change, and at times a large one that does not compress.
func (w *world) change(random *rand.Rand, largest int) {
	w.Frame++
	if label := strconv.Itoa(random.IntN(8)); random.IntN(3) == 0 {
		delete(w.Labels, label)
	} else {
		w.Labels[label] = random.Uint32()
	}
	if w.Frame%largeEvery == 1 {
		w.Mesh = w.Mesh[:0]
		size := int(groupProof * math.Pow(float64(largest)/groupProof, random.Float64())) // each doubling as likely
		for len(w.Mesh) < size {
			w.Mesh = binary.LittleEndian.AppendUint64(w.Mesh, random.Uint64())
		}
	}
	w.Mesh[random.IntN(len(w.Mesh))]++
}

func (w *worker) commitScene(ctx context.Context) {
	random, value := w.random("commit"), world{Labels: map[string]uint32{}}
	value.change(rand.New(rand.NewPCG(w.seed, 0)), w.largest)
	w.log(event{Kind: offer, What: scene, Version: uint64(object.First), Sum: value.sum()})
	master, err := object.Register(w.node, &value, object.Name(scene))
	must(err)
	defer w.close(scene, master.Close)
	for pause(ctx, frameTime) {
		value.change(random, w.largest)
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
