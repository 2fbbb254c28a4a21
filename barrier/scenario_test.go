package barrier_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestABarrierAndAVoteDoNotDisturbEachOther(t *testing.T) {
	const members, rounds = 3, 200
	everywhere(t, func(r rig) {
		nodes := r.cluster(members)
		var loops sync.WaitGroup
		for _, name := range []string{"swap", "vote"} {
			if _, err := barrier.New(nodes[0], members, barrier.Name(name)); err != nil {
				r.Fatal(err)
			}
			for _, n := range nodes {
				loops.Go(func() {
					b, err := barrier.Map(r.ctx, n, object.Named(name))
					for number := uint64(1); err == nil && number <= rounds; number++ {
						var round barrier.Round
						var sum, want uint64
						if name == "swap" {
							round, err = b.Enter(r.ctx)
						} else {
							var votes []barrier.Value[uint64]
							round, votes, err = barrier.Gather(r.ctx, b, number)
							for _, v := range votes {
								sum += v.Value
							}
							want = members * number
						}
						if err == nil && (round.Number != number || sum != want) {
							err = fmt.Errorf("round %d came as %d, with votes of %d", number, round.Number, sum)
						}
					}
					if err != nil {
						r.Errorf("%s: %v", name, err)
					}
				})
			}
		}
		loops.Wait()
	})
}

// The package's TestMain finds any goroutine that an order leaves behind.
func TestEverythingClosesInAnyOrder(t *testing.T) {
	everywhere(t, func(r rig) {
		for seed := range uint64(12) {
			nodes := r.cluster(3)
			events := nodes[2].Events(r.ctx)
			var sent, got int
			master, err1 := object.Register(nodes[0], &sent)
			swap, err2 := barrier.New(nodes[0], 3)
			if err := errors.Join(err1, err2); err != nil {
				r.Fatal(err)
			}
			replica, err1 := object.Map(r.ctx, nodes[1], master.Ref(), &got)
			member, err2 := barrier.Map(r.ctx, nodes[1], swap.Ref())
			if err := errors.Join(err1, err2); err != nil {
				r.Fatal(err)
			}

			var calls sync.WaitGroup
			blocked := func(call func() error) {
				calls.Go(func() {
					if err := call(); !errors.Is(err, net.ErrClosed) && !errors.Is(err, object.ErrMasterGone) && !errors.Is(err, barrier.ErrBroken) {
						r.Errorf("seed %d: a blocked call ended with %v", seed, err)
					}
				})
			}
			blocked(func() error { _, err := replica.Sync(r.ctx, object.Next); return err })
			blocked(func() error { _, err := member.Enter(r.ctx); return err })
			blocked(func() error { _, err := swap.Enter(r.ctx); return err })

			closers := []func() error{nodes[0].Close, nodes[1].Close, master.Close, replica.Close, swap.Close, member.Close}
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(closers)) {
				if seed%2 == 0 {
					calls.Go(func() { _ = closers[i]() })
				} else if err := closers[i](); err != nil {
					r.Errorf("seed %d: %v", seed, err)
				}
			}
			calls.Wait()
			left := 0
			for e := range events {
				if e.Kind == co.Lost {
					r.Fatalf("seed %d: %v", seed, e.Err)
				}
				if e.Kind == co.Left {
					if left++; left == 2 {
						break
					}
				}
			}
			if left != 2 {
				r.Fatalf("seed %d: %d nodes said goodbye", seed, left)
			}
			_ = nodes[2].Close()
		}
	})
}
