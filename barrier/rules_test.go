package barrier_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestARoundTakesExactlyTheHeight(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(2, 2)
		before := time.Now().Truncate(0)
		first := r.together(nil, tiles...)
		if first.Version != 1 || first.Number != 1 || first.Time.Before(before) || first.Time.After(time.Now()) {
			r.Fatalf("the first round is %+v", first)
		}
		r.equal(r.together([]*call{r.waiting(master)}, tiles[1]).Number, uint64(2))
	})
}

func TestEnteringTwiceAtOnce(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(1, 2)
		first := r.waiting(tiles[0])
		r.is(r.start(tiles[0]).wait(), barrier.ErrBusy)
		r.together([]*call{first}, master)
	})
}

func TestRoundsKeepTheirHeightAndOrder(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(2, 2)
		old := r.waiting(tiles[0])
		r.commit(master, 1)
		full := r.waiting(master)
		r.equal(r.together([]*call{old}, tiles[1]).Number, uint64(1))
		round := r.together([]*call{full})
		r.equal([]uint64{uint64(round.Version), round.Number}, []uint64{2, 2})

		r.is(r.start(tiles[0]).wait(), barrier.ErrStale)
		r.sync(tiles[0], object.Head, 2) // the version has arrived before the error
		r.together(nil, tiles[0])
	})
}

func TestAWaiterIsStaleWhenTheOthersMoveOn(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(2, 2)
		r.together(nil, master, tiles[0])
		late := r.waiting(tiles[1])
		r.sync(tiles[0], r.commit(master, 3), 2)
		calls := []*call{r.waiting(master), r.waiting(tiles[0])}
		r.is(late.wait(), barrier.ErrStale)
		r.sync(tiles[1], object.Head, 2)
		r.together(calls, tiles[1])
	})
}

func TestCommitAndSync(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(1, 1)
		tile := tiles[0]
		v, err := master.Commit(r.ctx)
		r.ok(err)
		r.equal([]object.Version{v, r.commit(master, 1)}, []object.Version{1, 1})
		r.ok(master.SetHeight(7))
		r.equal(master.Height(), 1)
		for height := 2; height <= 5; height++ {
			r.equal(r.commit(master, height), object.Version(height))
		}
		r.equal([]int{master.Height(), tile.Height()}, []int{5, 1})
		for _, step := range [][2]object.Version{{object.Next, 2}, {3, 3}, {1, 3}, {object.Newest, 5}, {object.Head, 5}} {
			r.sync(tile, step[0], step[1])
			r.equal(tile.Height(), int(step[1]))
			r.equal(tile.Version(), step[1])
		}
		r.equal(tile.Ref(), master.Ref())
		ctx := r.briefly()
		_, err = tile.Sync(ctx, object.Next)
		r.is(err, context.DeadlineExceeded)
	})
}

func TestMapAtVersions(t *testing.T) {
	everywhere(t, func(r rig) {
		master, _, nodes := r.wall(1, 1, barrier.Name("swap"))
		ref := object.Named("swap")
		r.commit(master, 2)
		r.commit(master, 3)
		for _, n := range nodes {
			for at, want := range map[object.Version]int{object.Head: 3, object.Newest: 3, object.Oldest: 1, 1: 1, 2: 2} {
				b := r.mapped(n, ref.At(at))
				r.equal([]int{int(b.Ref().Version), b.Height()}, []int{want, want})
			}
		}
		second := r.waiting(r.mapped(nodes[1], ref.At(2)))
		r.equal(r.together([]*call{second}, r.mapped(nodes[1], ref)).Version, object.Version(2))
		for _, n := range nodes {
			_, err := barrier.Map(r.ctx, n, ref.At(1))
			r.is(err, barrier.ErrStale, object.ErrGone)
		}

		ctx := r.briefly()
		_, err := barrier.Map(ctx, nodes[1], ref.At(4))
		r.is(err, context.DeadlineExceeded)
		future := make(chan *barrier.Barrier)
		go func() {
			b, _ := barrier.Map(r.ctx, nodes[1], ref.At(4))
			future <- b
		}()
		r.commit(master, 4)
		r.commit(master, 5)
		r.equal((<-future).Height(), 4)
	})
}

func TestAWithdrawnEntryDoesNotCount(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, _ := r.wall(1, 2)
		for _, b := range []*barrier.Barrier{master, tiles[0], master} {
			ctx := r.briefly()
			_, err := b.Enter(ctx)
			r.is(err, context.DeadlineExceeded)
			barrier.Ping(r.ctx, b)
		}
		r.equal(r.together(nil, master, tiles[0]).Number, uint64(1))
	})
}

func TestBadInput(t *testing.T) {
	everywhere(t, func(r rig) {
		master, tiles, nodes := r.wall(1, 2, barrier.Name("swap"))
		_, err := object.Register(nodes[0], new(int), object.Name("frame"))
		r.ok(err)
		create := func(height int, opts ...barrier.Option) error {
			_, err := barrier.New(nodes[0], height, opts...)
			return err
		}
		open := func(ref object.Ref) error {
			_, err := barrier.Map(r.ctx, nodes[1], ref)
			return err
		}
		_, commitErr := tiles[0].Commit(r.ctx)
		for says, err := range map[string]error{
			"height 0":                  create(0),
			"height 4097":               create(4097),
			"height -1":                 master.SetHeight(-1),
			"positive grace":            create(1, barrier.Elastic(0)),
			"name":                      create(1, barrier.Name("")),
			"an id or a name":           open(object.Ref{}),
			"only be given to Sync":     open(master.Ref().At(object.Next)),
			"only the barrier's master": tiles[0].SetHeight(1),
			"New returned":              commitErr,
		} {
			if err == nil || !strings.Contains(err.Error(), says) {
				r.Errorf("the error is %v; want it to say %q", err, says)
			}
		}
		r.is(create(1, barrier.Name("swap")), object.ErrExists)
		r.is(open(object.Named("frame")), object.ErrType)
		r.is(open(object.Ref{ID: uuid.New()}), object.ErrNotFound)
		ctx := r.briefly()
		_, err = barrier.Map(ctx, nodes[1], object.Named("absent"))
		r.is(err, object.ErrNotFound, context.DeadlineExceeded)
		r.together(nil, master, r.mapped(nodes[1], object.Named("swap")))

		r.ok(nodes[0].Close())
		r.is(create(1), net.ErrClosed)
	})
}

func TestCommitsAheadAreBounded(t *testing.T) {
	r := rig{t, setups[0], t.Context()}
	n := r.cluster(1)[0]
	master := r.create(n, 2)
	sleeper := r.mapped(n, master.Ref())
	const limit = 1 << 16
	for v := 2; v <= limit; v++ {
		r.commit(master, 1+v%2)
	}
	r.ok(master.SetHeight(3))
	_, err := master.Commit(r.ctx)
	r.is(err, co.ErrOverloaded)

	r.together(nil, master)
	r.commit(master, 3)
	r.commit(master, 4)
	_, err = sleeper.Sync(r.ctx, object.Next)
	r.is(err, object.ErrGone)
	r.sync(sleeper, object.Newest, limit+2)
}
