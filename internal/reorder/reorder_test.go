package reorder

import (
	"math/rand/v2"
	"testing"
)

func TestAnyArrivalComesOutOnceAndInOrder(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		start, last := 1+rng.Uint64N(5), 6+rng.Uint64N(30)
		arrivals := []uint64{0} // stands for learning where to start
		for n := uint64(2); n <= last; n++ {
			for range 1 + rng.IntN(2) {
				arrivals = append(arrivals, n)
			}
		}
		rng.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })

		var b Buffer[uint64]
		next, held := start+1, 0
		take := func() {
			if n := b.Pop(); n != next {
				t.Fatalf("seed %d: got %d, want %d", seed, n, next)
			}
			next++
			held--
		}
		for _, n := range arrivals {
			if n == 0 {
				b.SkipTo(start, func(uint64) { held-- })
			} else if b.Wants(n) {
				b.Add(n, n)
				held++
			}
			for b.Ready() > 0 && rng.IntN(3) == 0 {
				take()
			}
			if b.Len() != held {
				t.Fatalf("seed %d: it counts %d items of %d", seed, b.Len(), held)
			}
		}
		for b.Ready() > 0 {
			take()
		}
		if next != last+1 || b.Last() != last || held != 0 {
			t.Fatalf("seed %d: stopped before %d of %d, with %d held", seed, next, last, held)
		}
	}
}
