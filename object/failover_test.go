package object_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

// standing is an application with a standby, and a tile that follows.
type standing struct {
	*nettrap.Star
	t                  *testing.T
	value, spare, seen frame
	master             *object.Master
	standby, tile      *object.Replica
}

const standbyNode, tileNode = 0, 1

func newStanding(t *testing.T, pixels int, opts ...object.RegisterOption) *standing {
	p := &standing{Star: nettrap.NewStar(t, "standby", "tile"), t: t, value: frame{Pixels: make([]byte, pixels)}}
	fill(p.value.Pixels, 1)
	p.master = register(t, p.App, &p.value, append(opts, object.Name("frame"), object.Epoch(1))...)
	p.standby = mapped(t, p.Nodes[standbyNode], object.Named("frame"), &p.spare, object.Standby())
	p.tile = mapped(t, p.Nodes[tileNode], object.Named("frame"), &p.seen, object.Follow(), object.TrackChanges())
	cotest.Peer(t, p.Nodes[tileNode], p.Nodes[standbyNode]) // by the master's introduction
	return p
}

func promote(t *testing.T, r *object.Replica, epoch uint64) *object.Master {
	t.Helper()
	m, err := r.Promote(bounded(t), epoch)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// fromSuccessor counts the bytes that the standby's node has sent to the tile's.
func (p *standing) fromSuccessor() uint64 {
	stats := p.Nodes[tileNode].Stats().Peers
	return stats[slices.IndexFunc(stats, func(s co.PeerStats) bool { return s.Name == "standby" })].BytesReceived
}

func (p *standing) agrees(r *object.Replica, to, want object.Version) {
	p.t.Helper()
	if syncs(p.t, r, to, want); !reflect.DeepEqual(p.seen, p.spare) {
		p.t.Fatalf("the tile has frame %d, %q, and the master %d, %q", p.seen.Number, p.seen.Title, p.spare.Number, p.spare.Title)
	}
}

func TestAPromotionKeepsTheObjectAndSendsNoSnapshot(t *testing.T) {
	for name, end := range map[string]func(*standing){
		"killed": (*standing).Kill, "frozen": (*standing).Freeze, "closed": func(p *standing) { _ = p.master.Close() }, "running": func(*standing) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newStanding(t, 1<<20)
			count(t, p.master, &p.value, 3)
			syncs(t, p.standby, 2, 2) // the rest is left to Promote
			waittest.Eventually(t, "the standby to have all", func() bool { return standbyOf(t, p.App).Lag == 0 })
			syncs(t, p.tile, 4, 4)
			waiting := waittest.Blocked(bounded(t), t, func(ctx context.Context) error { return errorOf(p.tile.Sync(ctx, object.Next)) })
			end(p)

			m := promote(t, p.standby, 2)
			if m.Ref() != p.master.Ref() || m.Epoch() != 2 || p.spare.Number != 3 {
				t.Fatalf("the successor of %v is %v, with epoch %d and frame %d", p.master.Ref(), m.Ref(), m.Epoch(), p.spare.Number)
			}
			is(t, errorOf(p.standby.Sync(bounded(t), object.Head)), net.ErrClosed)
			p.spare.Pixels[7]++
			if v := commit(t, m); v != lineage.Stride+5 {
				t.Errorf("the first version is %d", v)
			}
			is(t, <-waiting, nil)
			changes := slices.Collect(p.tile.Changes())
			p.agrees(p.tile, object.Head, m.Version())
			if n := p.fromSuccessor(); n > 10<<10 || len(changes) != 1 || changes[0].Path != "Pixels" || p.tile.Epoch() != 2 || p.tile.Ref() != m.Ref() {
				t.Errorf("the tile got %d bytes and %+v, and has %v of epoch %d", n, changes, p.tile.Ref(), p.tile.Epoch())
			}
		})
	}
}

func standbyOf(t *testing.T, n *co.Node) object.ReplicaInfo {
	t.Helper()
	infos, err := object.List(bounded(t), n)
	is(t, err, nil)
	return infos[0].Replicas[slices.IndexFunc(infos[0].Replicas, func(r object.ReplicaInfo) bool { return r.Standby })]
}

func TestATileThatIsBehindGetsEachVersionFromTheSuccessor(t *testing.T) {
	t.Parallel()
	p := newStanding(t, 1<<20)
	count(t, p.master, &p.value, 2)
	waittest.Eventually(t, "the tile to have version 3", func() bool { return p.Proxies[tileNode].Down() > 1<<20 && len(p.tile.Changed()) > 0 })
	p.Proxies[tileNode].Freeze()
	count(t, p.master, &p.value, 5)
	syncs(t, p.standby, 8, 8)
	p.Kill()
	m := promote(t, p.standby, 2)
	count(t, m, &p.spare, 1)
	for v := range object.Version(7) {
		if syncs(t, p.tile, object.Next, v+2); p.seen.Number != int(v+1) {
			t.Fatalf("version %d has frame %d", v+2, p.seen.Number)
		}
	}
	if p.agrees(p.tile, object.Next, m.Version()); p.fromSuccessor() > 10<<10 {
		t.Errorf("the tile got %d bytes", p.fromSuccessor())
	}
}

func TestAChangeGoesToTheStandbyFirst(t *testing.T) {
	t.Parallel()
	p := newStanding(t, 0)
	count(t, p.master, &p.value, 1)
	p.Proxies[standbyNode].Freeze()
	p.value.Number++
	ctx, cancel := context.WithCancel(bounded(t))
	made := waittest.Blocked(ctx, t, func(ctx context.Context) error { return errorOf(p.master.Commit(ctx)) })
	cancel()
	is(t, <-made, nil)

	// It is late once, and holds nothing up from then on: no commit finds cause to look at its context.
	syncs(t, p.tile, 3, 3)
	for range 20 {
		p.value.Number++
		ctx, waits := waittest.Watch(bounded(t))
		if _, err := p.master.Commit(ctx); err != nil || isClosed(waits) {
			t.Fatalf("a commit has waited for a late standby: %v", err)
		}
	}
	p.Proxies[standbyNode].Thaw()
	waittest.Eventually(t, "commits to wait for the standby again", func() bool {
		p.value.Number++
		ctx, waits := waittest.Watch(bounded(t))
		_, err := p.master.Commit(ctx)
		return err == nil && isClosed(waits)
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestAStandbyThatWasBehindNeverReusesAVersion(t *testing.T) {
	t.Parallel()
	p := newStanding(t, 100, object.Keep(10))
	count(t, p.master, &p.value, 2)
	syncs(t, p.standby, 3, 3)
	p.Proxies[standbyNode].Close()
	p.value.Title = "lost"
	count(t, p.master, &p.value, 4)
	syncs(t, p.tile, 7, 7)
	lost := p.tile.Ref()
	p.Kill()

	m := promote(t, p.standby, 2)
	p.agrees(p.tile, object.Next, lineage.Stride+3) // without a commit, and without going back
	count(t, m, &p.spare, 6)
	p.agrees(p.tile, m.Version(), lineage.Stride+9)

	var other frame
	is(t, errorOf(object.Fetch(bounded(t), p.Nodes[tileNode], lost, &other)), object.ErrGone)
	is(t, errorOf(object.Map(bounded(t), p.Nodes[tileNode], lost, &other, object.Held())), object.ErrGone)
	kept := mapped(t, p.Nodes[tileNode], m.Ref().At(2), &other)
	if kept.Version() != 2 || other.Number != 1 {
		t.Errorf("the kept version 2 is %d, with frame %d", kept.Version(), other.Number)
	}
	syncs(t, kept, object.Next, 3)
	syncs(t, kept, object.Next, lineage.Stride+4)
}

func TestAMasterThatThawsIsSuperseded(t *testing.T) {
	t.Parallel()
	p := newStanding(t, 0)
	plain := mapped(t, p.Nodes[tileNode], object.Named("frame"), new(frame))
	p.Freeze()
	m := promote(t, p.standby, 2)
	p.value.Title = "stale"
	commit(t, p.master) // it can't know yet
	count(t, m, &p.spare, 1)
	p.agrees(p.tile, object.Next, m.Version())
	is(t, errorOf(plain.Sync(bounded(t), object.Next)), object.ErrMasterGone, object.ErrSuperseded)

	p.Proxies[tileNode].Thaw() // only the tile can tell it
	<-p.master.Changed()
	p.value.Number++
	is(t, errorOf(p.master.Commit(bounded(t))), object.ErrSuperseded)
	p.agrees(p.tile, object.Newest, m.Version())

	// It comes back as a standby, and takes over again.
	p.Proxies[standbyNode].Thaw()
	again := mapped(t, p.App, object.Named("frame"), &p.value, object.Standby())
	third := promote(t, again, 3)
	count(t, third, &p.value, 1)
	if syncs(t, p.tile, object.Next, 2*lineage.Stride+3); p.seen.Number != 2 || p.seen.Title != "" {
		t.Errorf("the tile has %+v", p.seen)
	}
}

func TestTheHighestEpochWins(t *testing.T) {
	t.Parallel()
	nodes := []*co.Node{start(t, co.Config{}), start(t, co.Config{})}
	loser := register(t, nodes[0], &frame{Number: 1}, object.Name("frame"), object.Epoch(1))
	winner := register(t, nodes[1], &frame{Number: 2}, object.Name("frame"), object.Epoch(2))
	tile := start(t, co.Config{Join: []string{nodes[0].Addr()}})
	var seen frame
	r := mapped(t, tile, object.Named("frame"), &seen, object.Follow())
	is(t, errorOf(tile.Connect(bounded(t), nodes[1].Addr())), nil)
	if syncs(t, r, object.Next, 1); seen.Number != 2 || r.Ref() != winner.Ref() {
		t.Fatalf("the tile has %+v of %v", seen, r.Ref())
	}
	<-loser.Changed()
	is(t, errorOf(loser.Commit(bounded(t))), object.ErrSuperseded)

	// Nobody goes back, also once the winner has gone.
	is(t, nodes[1].Close(), nil)
	for _, opts := range [][]object.RegisterOption{{object.Epoch(1)}, nil} {
		late := register(t, nodes[0], new(frame), append(opts, object.Name("frame"))...)
		err := errorOf(late.Commit(bounded(t)))
		is(t, err, object.ErrSuperseded)
		mentions(t, err, "epoch 2")
	}
	is(t, errorOf(object.Map(briefly(t), tile, object.Named("frame"), new(frame))), object.ErrNotFound)

	// The same epoch is no conflict with a master that has gone, and a higher one replaces one on its own node.
	same := register(t, nodes[0], &frame{Number: 3}, object.Name("frame"), object.Epoch(2))
	if syncs(t, r, object.Next, 1); seen.Number != 3 {
		t.Fatalf("the tile has %+v", seen)
	}
	is(t, errorOf(object.Register(nodes[0], new(frame), object.Name("frame"), object.Epoch(2))), object.ErrExists)
	register(t, nodes[0], &frame{Number: 4}, object.Name("frame"), object.Epoch(3))
	is(t, errorOf(same.Commit(bounded(t))), object.ErrSuperseded)
	if syncs(t, r, object.Next, 1); seen.Number != 4 {
		t.Fatalf("the tile has %+v", seen)
	}
}

func TestAFollowerTakesARestartedMaster(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 2)
	value := frame{Title: "same", Pixels: make([]byte, 1000)}
	m := register(t, nodes[0], &value, object.Name("frame"))
	var seen, latest, edited frame
	r := mapped(t, nodes[1], object.Named("frame"), &seen, object.Follow(), object.TrackChanges(), object.MaxVersions(9))
	monitor := mapped(t, nodes[1], object.Named("frame"), &latest, object.Follow(), object.Latest())
	editor := mapped(t, nodes[1], object.Named("frame"), &edited, object.Follow(), object.Writable())
	ping, pinged := object.NewCommand[int, struct{}]("ping"), make(chan int, 1)
	ping.Handle(r, func(_ context.Context, _ *co.Peer, n int) (struct{}, error) { pinged <- n; return struct{}{}, nil })
	count(t, m, &value, 5)
	syncs(t, monitor, object.Newest, 6)
	old := m.Ref()
	syncs(t, r, 6, 6)
	is(t, m.Close(), nil)

	waittest.Eventually(t, "the loss to show", func() bool { return !r.HasMaster() && !monitor.HasMaster() })
	<-r.Changed()
	syncs(t, r, object.Head, 6)
	syncs(t, monitor, object.Head, 6)
	if len(r.Changed()) > 0 {
		t.Error("Changed stays ready without a master")
	}
	is(t, errorOf(r.Sync(briefly(t), object.Next)), context.DeadlineExceeded)
	is(t, errorOf(r.Sync(briefly(t), object.Newest)), context.DeadlineExceeded)
	is(t, errorOf(ping.Call(bounded(t), r, 1)), object.ErrMasterGone)

	value.Number = 100
	m = register(t, nodes[0], &value, object.Name("frame"))
	if <-r.Changed(); !r.HasMaster() || r.Ref() != old {
		t.Errorf("before its Sync the replica is at %v", r.Ref())
	}
	syncs(t, r, object.First, object.First) // a number is now one of the new object's
	if changes := slices.Collect(r.Changes()); r.Ref() != m.Ref() || seen.Number != 100 || len(changes) != 1 || changes[0].Path != "Number" {
		t.Errorf("the replica is at %v with frame %d, after %+v", r.Ref(), seen.Number, changes)
	}
	syncs(t, monitor, object.Next, object.First)

	waittest.Eventually(t, "the editor to have a master", editor.HasMaster)
	edited.Title = "for the old object"
	is(t, editor.Commit(bounded(t)), object.ErrMasterGone)
	syncs(t, editor, object.Newest, object.First)
	edited.Title = "edited"
	is(t, editor.Commit(bounded(t)), nil)
	if n, err := m.Sync(bounded(t), object.Next); n != 1 || err != nil || value.Title != "edited" || latest.Number != 100 {
		t.Errorf("the master has %q after %d, %v, and the monitor frame %d", value.Title, n, err, latest.Number)
	}
	is(t, ping.Send(bounded(t), m, 7), nil)
	if n := <-pinged; n != 7 {
		t.Errorf("the handler got %d", n)
	}
}

func TestAFollowerWhoseLinkBreaksGoesOnWithoutASnapshot(t *testing.T) {
	t.Parallel()
	app := start(t, co.Config{})
	proxy := nettrap.New(t, app.Addr())
	value := frame{Pixels: make([]byte, 1<<20)}
	fill(value.Pixels, 1)
	m := register(t, app, &value, object.Name("frame"), object.Keep(5))
	r := mapped(t, start(t, co.Config{Join: []string{proxy.Addr()}}), object.Named("frame"), new(frame), object.Follow())
	proxy.Cut()
	count(t, m, &value, 3)
	for v := range object.Version(3) {
		syncs(t, r, object.Next, v+2)
	}
	if n := proxy.Down(); n > 1<<20+50<<10 {
		t.Errorf("%d bytes have gone to the tile", n)
	}
}

func TestAStandbyThatNeverSyncsLosesNothing(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3, func(_ int, cfg *co.Config) { cfg.Limits.Backlog = 4 << 10 })
	var value, spare, seen frame
	m := register(t, nodes[0], &value, object.Name("frame"))
	standby := mapped(t, nodes[1], m.Ref(), &spare, object.Standby())
	r := mapped(t, nodes[2], m.Ref(), &seen, object.Follow())
	for range 200 {
		count(t, m, &value, 1)
		syncs(t, r, object.Next, m.Version())
	}
	waittest.Eventually(t, "the standby to have all", func() bool { return standbyOf(t, nodes[0]).Lag == 0 })
	if successor := promote(t, standby, 1); successor.Version() != 201 || spare.Number != 200 {
		t.Errorf("the successor is at version %d, with frame %d", successor.Version(), spare.Number)
	}
}

func TestASuccessorInheritsTheOptions(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3)
	for name, option := range map[string]object.RegisterOption{"static": object.Static(), "whole": object.Snapshots(), "frames": object.KeepFrames(2)} {
		value, spare, seen := frame{Title: name}, frame{}, frame{}
		m := register(t, nodes[0], &value, object.Name(name), option)
		standby := mapped(t, nodes[1], m.Ref(), &spare, object.Standby())
		if name != "static" {
			count(t, m, &value, 2)
			syncs(t, standby, 3, 3)
		}
		ref := m.Ref()
		m = promote(t, standby, 1)
		if v, err := object.Fetch(bounded(t), nodes[2], ref, &seen); v != ref.Version || err != nil || !reflect.DeepEqual(seen, value) {
			t.Errorf("%v is %+v at %d: %v", ref, seen, v, err)
		}
		switch name {
		case "static":
			mentions(t, errorOf(m.Commit(bounded(t))), "Static")
		case "whole":
			if commit(t, m) == ref.Version {
				t.Error("a commit of whole snapshots has made no version")
			}
		default:
			for frame := range uint64(4) {
				spare.Number++
				commit(t, m, object.Frame(500+frame))
			}
			if _, err := object.Fetch(bounded(t), nodes[2], m.Ref().At(object.Oldest), &seen); err != nil || seen.Number != 4 {
				t.Errorf("the oldest has frame %d: %v", seen.Number, err)
			}
		}
	}
}

// tape is a Packer that notes what it unpacks too.
type tape struct {
	Text   string
	packed int
}

func (t *tape) Pack() (pack []byte, _ error) {
	pack, t.packed = []byte(t.Text[t.packed:]), len(t.Text)
	return pack, nil
}

func (t *tape) Unpack(change []byte) error {
	t.Text += string(change)
	return nil
}

func TestAPackerAndAGroupArePromoted(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3)
	var text, spare, seen tape
	m := register(t, nodes[0], &text, object.Name("text"))
	standby, r := mapped(t, nodes[1], m.Ref(), &spare, object.Standby()), mapped(t, nodes[2], m.Ref(), &seen, object.Follow())
	text.Text += "a"
	syncs(t, standby, commit(t, m), 2)
	m = promote(t, standby, 1)
	spare.Text += "b"
	if syncs(t, r, commit(t, m), m.Version()); seen.Text != "ab" {
		t.Errorf("the tile has %q", seen.Text)
	}

	var group, part object.Group
	heir := object.Group{Factory: func(string) any { return new(frame) }}
	var b frame
	is(t, group.Add("a", &frame{Number: 1}), nil)
	is(t, part.Add("b", &b), nil)
	m = register(t, nodes[0], &group, object.Name("group"))
	standby, r = mapped(t, nodes[1], m.Ref(), &heir, object.Standby()), mapped(t, nodes[2], m.Ref(), &part, object.Follow())
	m = promote(t, standby, 1)
	is(t, heir.Add("b", &frame{Number: 2}), nil)
	if syncs(t, r, commit(t, m), m.Version()); b.Number != 2 || !slices.Equal(heir.Names(), []string{"a", "b"}) {
		t.Errorf("the tile has %+v of %q", b, heir.Names())
	}
}

func TestAStandbyOfAnotherBuildIsPromotedWithSnapshots(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3)
	value := frame{Number: 1, Title: "dropped"}
	var spare struct {
		Number int
		Added  []int
	}
	var seen any
	m := register(t, nodes[0], &value, object.Name("frame"))
	standby, r := mapped(t, nodes[1], m.Ref(), &spare, object.Standby()), mapped(t, nodes[2], m.Ref(), &seen, object.Follow())
	old := m.Ref()
	m = promote(t, standby, 1)
	syncs(t, r, object.Next, m.Version())
	spare.Added = []int{4}
	if syncs(t, r, commit(t, m), m.Version()); fmt.Sprint(seen) != "map[Added:[4] Number:1]" {
		t.Errorf("the tile has %v", seen)
	}
	is(t, errorOf(object.Fetch(bounded(t), nodes[2], old, &seen)), object.ErrGone)
}

func TestGraphsKeepTheirPointersThroughPromotions(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 3)
	for seed := range race.Seeds(30) {
		name := fmt.Sprint("scene", seed)
		e := &editor{Rand: rand.New(rand.NewPCG(seed, 0)), root: new(sceneNode)}
		e.past = []any{e.root}
		e.root.add(e.subtree(2))
		m := register(t, nodes[0], e.root, object.Graph(), object.Name(name), object.Keep(2))
		v := &viewer{renderer: renderer{}}
		v.replica = mapped(t, nodes[2], m.Ref(), &v.root, object.Follow(), object.TrackChanges(), object.Strict())
		v.check(t, e.root)
		for epoch := range uint64(4) {
			spare := new(sceneNode)
			standby := mapped(t, nodes[1-epoch%2], m.Ref(), spare, object.Standby())
			for range 8 {
				for range 1 + e.IntN(4) {
					e.edit()
				}
				e.commit(t, m)
				still := map[any]bool{}
				for _, p := range reachable(e.root) {
					still[p] = true
				}
				for theirs := range v.twins {
					if !still[theirs] {
						delete(v.twins, theirs)
					}
				}
				syncs(t, v.replica, m.Version(), m.Version())
				v.check(t, e.root)
			}
			syncs(t, standby, m.Version(), m.Version())
			before := m.Version()
			if m = promote(t, standby, epoch+1); commit(t, m) != before {
				t.Fatalf("seed %d: the successor is not in step, or its copy has missed a change", seed)
			}
			twins := map[any]any{}
			for theirs, heirs := range sameShape(t, e.root, spare) {
				twins[heirs] = v.twins[theirs]
			}
			e.root, e.past, v.twins = spare, reachable(spare), twins
		}
		is(t, m.Close(), nil)
		is(t, v.replica.Close(), nil)
	}
}

func TestARestartedGraphMayUseItsNumbersForOtherPointees(t *testing.T) {
	t.Parallel()
	nodes := cotest.Cluster(t, 2)
	v := &viewer{renderer: renderer{}}
	for seed := range race.Seeds(30) {
		e := &editor{Rand: rand.New(rand.NewPCG(seed/2, 0)), root: new(sceneNode)} // each scene comes twice
		e.past = []any{e.root}
		e.root.add(e.subtree(2))
		m := register(t, nodes[0], e.root, object.Graph(), object.Name("scene"))
		if seed == 0 {
			v.replica = mapped(t, nodes[1], m.Ref(), &v.root, object.Follow(), object.TrackChanges())
		} else if syncs(t, v.replica, object.Next, 1); seed%2 == 1 && len(slices.Collect(v.replica.Changes())) > 0 {
			t.Fatalf("seed %d: the same scene has brought %+v", seed, slices.Collect(v.replica.Changes()))
		}
		sameShape(t, e.root, &v.root)
		v.renderer.update(t, v.replica)
		v.renderer.shows(t, &v.root)
		is(t, m.Close(), nil)
	}
}

func TestAPromotionCopiesNothing(t *testing.T) {
	p := newStanding(t, 32<<20, object.Keep(1))
	p.value.Pixels[len(p.value.Pixels)-1]++
	commit(t, p.master, object.OnlyRange("Pixels", 32<<20-1, 32<<20))
	waittest.Eventually(t, "the standby to have all", func() bool { return standbyOf(t, p.App).Lag == 0 })
	// A promotion that compared the value with its copy would take this for part of the version.
	p.spare.Pixels[0]++
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m := promote(t, p.standby, 2)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("it has allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	p.agrees(p.tile, commit(t, m), lineage.Stride+3)
}

func TestFailoverRefusesBadInput(t *testing.T) {
	t.Parallel()
	p := newStanding(t, 0)
	ctx, n := bounded(t), p.Nodes[tileNode]
	mentions(t, errorOf(p.tile.Promote(ctx, 2)), "not mapped as a Standby")
	mentions(t, errorOf(p.standby.Promote(ctx, 1)), "the epoch 1 is not above 1")
	mentions(t, errorOf(p.standby.Promote(ctx, 0)), "the epoch 0 is not above 1")
	mentions(t, errorOf(object.Register(n, new(frame), object.Epoch(1))), "needs a Name")
	for _, option := range []object.MapOption{object.Latest(), object.Writable()} {
		mentions(t, errorOf(object.Map(ctx, n, p.master.Ref(), new(frame), object.Standby(), option)), "can't be Latest or Writable")
	}
	mentions(t, errorOf(object.Map(ctx, n, register(t, p.App, new(frame)).Ref(), new(frame), object.Follow())), "no name")
	graph := register(t, p.App, family(1), object.Graph(), object.Name("graph"))
	mentions(t, errorOf(object.Map(ctx, n, graph.Ref(), new(any), object.Standby())), "Go types")

	count(t, p.master, &p.value, 1) // the standby has gone on
	syncs(t, p.standby, object.Next, 2)
	promote(t, p.standby, 2)
	is(t, errorOf(p.standby.Promote(ctx, 3)), net.ErrClosed)

	// A name that comes back as something else ends the wait.
	r := mapped(t, n, graph.Ref(), new(sceneNode), object.Follow())
	is(t, graph.Close(), nil)
	register(t, p.App, new("text"), object.Name("graph"))
	is(t, errorOf(r.Sync(ctx, object.Next)), object.ErrType)
	waiting := waittest.Blocked(ctx, t, func(ctx context.Context) error { return errorOf(p.tile.Sync(ctx, 1<<50)) })
	is(t, p.Nodes[standbyNode].Close(), nil)
	is(t, n.Close(), nil)
	is(t, <-waiting, net.ErrClosed)
}
