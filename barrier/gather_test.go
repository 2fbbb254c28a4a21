package barrier_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestAllLeaveWithTheSameValues(t *testing.T) {
	type vote struct{ Who, Round int }
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(2, 5)
		all := []*barrier.Barrier{master, tiles[0], tiles[1], r.mapped(nodes[1], master.Ref()), r.mapped(nodes[1], master.Ref())}
		homes := []co.ID{nodes[0].ID(), nodes[1].ID(), nodes[2].ID(), nodes[1].ID()}
		const rounds, plain = 50, 4
		var got [plain][rounds][]barrier.Value[vote]
		r.each(all, func(ctx context.Context, i int, b *barrier.Barrier) (err error) {
			for n := 0; n < rounds && err == nil; n++ {
				if i == plain {
					_, err = b.Enter(ctx)
				} else {
					_, got[i][n], err = barrier.Gather(ctx, b, vote{i, n})
				}
			}
			return err
		})
		for n, values := range got[0] {
			r.equal(len(values), plain)
			for i := range plain {
				r.equal(got[i][n], values)
				r.equal(slices.Contains(values, barrier.Value[vote]{Node: homes[i], Value: vote{i, n}}), true)
			}
		}
	})
}

func TestBadValuesKeepTheStep(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(1, 2)
		const header = 3 // of a long string
		_, _, err := barrier.Gather(r.ctx, tiles[0], strings.Repeat("x", barrier.MaxValue-header+1))
		r.is(err, co.ErrTooLarge)
		if _, _, err = barrier.Gather(r.ctx, tiles[0], struct{ Done chan int }{}); err == nil || !strings.Contains(err.Error(), "Done") {
			r.Fatalf("a channel gives %v", err)
		}

		longest := strings.Repeat("x", barrier.MaxValue-header)
		other := make(chan error)
		go func() {
			_, _, err := barrier.Gather(r.ctx, tiles[0], longest)
			other <- err
		}()
		round, values, err := barrier.Gather(r.ctx, master, 7)
		r.is(err, object.ErrType)
		r.is(<-other, object.ErrType)
		r.equal(strings.Contains(err.Error(), nodes[1].ID().String()), true)
		r.equal(round.Number, uint64(1))
		r.equal(values, []barrier.Value[int]{{Node: nodes[0].ID(), Value: 7}})
		r.equal(r.together(nil, master, tiles[0]).Number, uint64(2))
	})
}

func TestAMissedRoundComesBackWithItsValues(t *testing.T) {
	everywhere(t, func(r rig) {
		app := r.cluster(1)[0]
		master := r.create(app, 2)
		far, proxy := r.behind(app, 0)
		tile := r.mapped(far, master.Ref())

		ctx, cancel := context.WithCancel(r.ctx)
		withdrew := make(chan error)
		go func() {
			_, _, err := barrier.Gather(ctx, tile, "first")
			withdrew <- err
		}()
		r.statusWhen(master, func(s barrier.Status) bool { return len(s.Waiting) == 1 })
		proxy.Freeze()
		cancel()
		r.is(<-withdrew, context.Canceled)
		round, values, err := barrier.Gather(r.ctx, master, "master")
		r.ok(err)
		r.equal(values, []barrier.Value[string]{{Node: far.ID(), Value: "first"}, {Node: app.ID(), Value: "master"}})
		proxy.Thaw()

		missed, theirs, err := barrier.Gather(r.ctx, tile, "second")
		r.ok(err)
		r.equal(missed, round)
		r.equal(theirs, values)
		r.equal(r.together(nil, master, tile).Number, uint64(2))
	})
}

func TestValuesCrossALinkOnce(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	const height = 300
	app := r.cluster(1)[0]
	master := r.create(app, height)
	far, proxy := r.behind(app, 0)
	var all []*barrier.Barrier
	for range height {
		all = append(all, r.mapped(far, master.Ref()))
	}
	before := proxy.Down()
	r.each(all, func(ctx context.Context, _ int, b *barrier.Barrier) error {
		_, values, err := barrier.Gather(ctx, b, [1000]byte{})
		if len(values) != height {
			return errors.Join(err, fmt.Errorf("got %d values", len(values)))
		}
		return err
	})
	if sent := proxy.Down() - before; sent > 2*height*barrier.MaxValue {
		t.Fatalf("the release took %d bytes", sent)
	}
}
