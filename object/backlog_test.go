package object

import (
	"math/rand/v2"
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
)

func TestBacklogOrdersAnyArrival(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		start, last := Version(1+rng.IntN(5)), Version(6+rng.IntN(30))
		steps := []step{{version: start, whole: true}}
		for v := First + 1; v <= last; v++ {
			for range 1 + rng.IntN(2) {
				steps = append(steps, step{version: v})
			}
		}
		rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })

		var b backlog
		next := start
		take := func() {
			s := b.pop()
			if s.version != next || s.whole != (next == start) || s.data.Data[0] != byte(next) {
				t.Fatalf("seed %d: got %+v, want version %d", seed, s, next)
			}
			s.data.Release()
			next++
		}
		for _, s := range steps {
			if s.whole || b.wants(s.version) {
				s.data = buffer.Whole(buffer.Copy([]byte{byte(s.version)}))
				b.add(s)
			}
			for b.count > 0 && rng.IntN(3) == 0 {
				take()
			}
		}
		for b.count > 0 {
			take()
		}
		if next != last+1 || b.bytes != 0 || len(b.early) != 0 {
			t.Fatalf("seed %d: stopped before %d of %d, with %d bytes held", seed, next, last, b.bytes)
		}
	}
}
