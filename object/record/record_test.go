package record_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// A disk may be read while it is written, and may fill up.
type disk struct {
	sync.Mutex
	data []byte
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	d.Lock()
	defer d.Unlock()
	if n := d.room - len(d.data); d.room > 0 && n < len(p) {
		d.data = append(d.data, p[:n]...)
		return n, syscall.ENOSPC
	}
	d.data = append(d.data, p...)
	return len(p), nil
}

func (d *disk) reader() io.Reader {
	d.Lock()
	defer d.Unlock()
	return bytes.NewReader(d.data)
}

// recording returns the recorder, and a wait for its end. With stop, that ends it.
func recording(t *testing.T, n *co.Node, to io.Writer, cfg record.Config, names ...string) (*record.Recorder, func(stop bool) error) {
	for _, name := range names {
		cfg.Objects = append(cfg.Objects, object.Named(name))
	}
	r := must(record.Start(t.Context(), n, to, cfg))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- r.Run(ctx) }()
	return r, func(stop bool) error {
		defer cancel()
		if stop {
			cancel()
		}
		return <-ended
	}
}

func served(t *testing.T, n *co.Node, from io.Reader, cfg record.PlayConfig) *record.Player {
	p := must(record.Open(from, cfg))
	t.Cleanup(func() { _ = p.Close() })
	check(p.Serve(n))
	return p
}

type part struct {
	N      int
	Points []float32
	Kids   []*part
}

// describe numbers the pointers as it meets them, so it shows what is shared.
func describe(p *part, seen map[*part]int) string {
	if n, ok := seen[p]; ok {
		return fmt.Sprint("#", n)
	}
	seen[p] = len(seen)
	text := fmt.Sprint("(", p.N, p.Points)
	for _, kid := range p.Kids {
		text += describe(kid, seen)
	}
	return text + ")"
}

func TestAReplayHasEachVersionOfAGraph(t *testing.T) {
	ctx, live, later := t.Context(), cotest.Cluster(t, 2), cotest.Cluster(t, 2)
	random, all := rand.New(rand.NewPCG(1, 2)), []*part{{}}
	master := must(object.Register(live[0], all[0], object.Name("scene"), object.Graph()))
	must(master.Commit(ctx))
	var file disk
	_, wait := recording(t, live[1], &file, record.Config{}, "scene")
	want := map[object.Version]string{1: describe(all[0], map[*part]int{})}
	for range 300 {
		switch p := all[random.IntN(len(all))]; random.IntN(5) {
		case 0:
			all = append(all, &part{N: len(all)})
			p.Kids = append(p.Kids, all[len(all)-1])
		case 1:
			p.Kids = append(p.Kids, all[random.IntN(len(all))])
		case 2:
			p.Points = append(p.Points, random.Float32())
		case 3:
			random.Shuffle(len(p.Kids), func(i, j int) { p.Kids[i], p.Kids[j] = p.Kids[j], p.Kids[i] })
		default:
			for _, q := range all {
				q.N++
			}
		}
		want[must(master.Commit(ctx))] = describe(all[0], map[*part]int{})
	}
	last := master.Ref()
	check(errors.Join(master.Close(), wait(false)))

	for _, from := range []object.Version{1, 100} {
		p := served(t, later[0], file.reader(), record.PlayConfig{From: from})
		var got part
		replica := must(object.Map(ctx, later[1], last.At(from), &got))
		for v := from; v <= last.Version; v++ {
			var fresh part
			must(replica.Sync(ctx, v))
			must(object.Fetch(ctx, later[1], last.At(v), &fresh))
			if describe(&got, map[*part]int{}) != want[v] || describe(&fresh, map[*part]int{}) != want[v] {
				t.Fatalf("version %d differs", v)
			}
			if err := p.Step(ctx); (v == last.Version) != errors.Is(err, io.EOF) {
				t.Fatalf("after version %d: %v", v, err)
			}
		}
		check(p.Close())
	}
	if _, err := record.Open(file.reader(), record.PlayConfig{From: last.Version + 1}); !errors.Is(err, object.ErrGone) {
		t.Error(err)
	}
}

type counter struct {
	N    int
	Data []byte
}

// counted records an object that goes through versions 1 to last.
func counted(t *testing.T, to io.Writer, size, last int) error {
	nodes, value := cotest.Cluster(t, 2), counter{1, make([]byte, size)}
	master := must(object.Register(nodes[0], &value, object.Name("count")))
	_, wait := recording(t, nodes[1], to, record.Config{}, "count")
	for value.N < last {
		value.N++
		must(master.Commit(t.Context()))
	}
	check(master.Close())
	return wait(false)
}

// reaches plays a file, and returns the last version that it serves.
func reaches(t *testing.T, n *co.Node, file io.Reader) (int, error) {
	p, err := record.Open(file, record.PlayConfig{})
	if err != nil {
		return 0, err
	}
	defer p.Close()
	check(p.Serve(n))
	err = p.Play(t.Context(), 0)
	var got counter
	if v := must(object.Fetch(t.Context(), n, object.Named("count"), &got)); int(v) != got.N {
		t.Fatalf("version %d holds %d", v, got.N)
	}
	return got.N, err
}

func TestAFilePlaysUpToItsLastWholeRecord(t *testing.T) {
	var file disk
	check(counted(t, &file, 5, 6))
	n, before := cotest.Cluster(t, 1)[0], 0
	for i := 1; i < len(file.data); i++ {
		cut, err := reaches(t, n, bytes.NewReader(file.data[:i]))
		if !errors.Is(err, record.ErrCutShort) || cut < before || cut > before+1 {
			t.Fatalf("cut at %d: version %d after %d, %v", i, cut, before, err)
		}
		before = cut
		damaged := bytes.Clone(file.data)
		damaged[i] ^= 1 << (i % 8)
		got, err := reaches(t, n, bytes.NewReader(damaged))
		var at int
		if _, where, _ := bytes.Cut([]byte(fmt.Sprint(err)), []byte("at byte ")); i >= 10 {
			_, _ = fmt.Sscanf(string(where), "%d", &at)
		}
		if got != cut || err == nil || i >= 10 && (at > i || at < i-64) {
			t.Fatalf("damaged at %d: version %d, want %d; %v", i, got, cut, err)
		}
	}
	if before != 6 {
		t.Errorf("without its end, it plays to version %d", before)
	}
}

func TestAFullDiskEndsTheRecording(t *testing.T) {
	file := disk{room: 1000}
	if err := counted(t, &file, 5, 200); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	if got, err := reaches(t, cotest.Cluster(t, 1)[0], file.reader()); got < 30 || !errors.Is(err, record.ErrCutShort) {
		t.Errorf("version %d, %v", got, err)
	}
}

func TestARunningRecordersFileIsUpToDate(t *testing.T) {
	nodes, value := cotest.Cluster(t, 2), counter{N: 1}
	master := must(object.Register(nodes[0], &value, object.Name("count")))
	var file disk
	_, wait := recording(t, nodes[1], &file, record.Config{}, "count")
	value.N++
	must(master.Commit(t.Context()))
	other := cotest.Cluster(t, 1)[0]
	waittest.Eventually(t, "the change is in the file", func() bool {
		got, _ := reaches(t, other, file.reader())
		return got == 2
	})
	check(wait(true))
}

func TestAVersionCostsLittleInTheFileAndNoMemory(t *testing.T) {
	const size, versions = 30_000, 20_000
	var file disk
	check(counted(t, &file, size, versions))
	if each := (len(file.data) - size) / versions; each > 9+20 { // 9 is the difference
		t.Errorf("a version takes %d bytes", each)
	}
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	ctx, nodes := t.Context(), cotest.Cluster(t, 2)
	p := served(t, nodes[0], file.reader(), record.PlayConfig{})
	r, wait := recording(t, nodes[1], io.Discard, record.Config{}, "count")
	var before int64
	for v := uint64(2); v <= versions; v++ {
		if check(p.Step(ctx)); v%1000 == 0 {
			waittest.Eventually(t, "the recorder has caught up", func() bool { return r.Versions() == v })
		}
		if v == 2000 {
			before = live()
		}
	}
	if grown := live() - before; grown > 200_000 {
		t.Errorf("the player and a recorder have grown by %d bytes", grown)
	}
	check(wait(true))
}

func TestFollowersGoThroughRestartsFailoversAndASecondReplay(t *testing.T) {
	ctx, nodes, value := t.Context(), cotest.Cluster(t, 3), counter{N: 1}
	master := must(object.Register(nodes[0], &value, object.Name("count")))
	var file disk
	r, wait := recording(t, nodes[1], &file, record.Config{Follow: true}, "count")
	refs := []object.Ref{master.Ref()}
	note := func() {
		refs = append(refs, master.Ref())
		waittest.Eventually(t, "it is recorded", func() bool { return int(r.Versions()) == len(refs) })
	}
	commit := func(v *counter) {
		v.N++
		must(master.Commit(ctx))
		note()
	}
	commit(&value)
	check(master.Close())
	value.N++
	master = must(object.Register(nodes[0], &value, object.Name("count")))
	note()
	var spare counter
	standby := must(object.Map(ctx, nodes[2], object.Named("count"), &spare, object.Standby()))
	commit(&value)
	must(standby.Sync(ctx, master.Version()))
	master = must(standby.Promote(ctx, 1))
	commit(&spare)
	commit(&spare)
	check(wait(true))

	later := cotest.Cluster(t, 2)
	var got counter
	var follower *object.Replica
	for _, from := range []int{0, 4, 0} {
		p := served(t, later[0], file.reader(), record.PlayConfig{From: refs[from].Version})
		if follower == nil {
			follower = must(object.Map(ctx, later[1], object.Named("count"), &got, object.Follow()))
		}
		for i := from; i < len(refs); i++ {
			waittest.Eventually(t, fmt.Sprint("the follower has ", refs[i], " of a replay from ", from), func() bool {
				must(follower.Sync(ctx, object.Head))
				return follower.Ref() == refs[i] && got.N == i+1
			})
			_ = p.Step(ctx)
		}
		check(p.Close())
	}
}

type packed struct{ N int }

func (p *packed) Pack() ([]byte, error) { return []byte{byte(p.N)}, nil }
func (p *packed) Unpack(b []byte) error { p.N = int(b[0]); return nil }

func TestAPackerIsRecordedBySnapshots(t *testing.T) {
	ctx, nodes, value := t.Context(), cotest.Cluster(t, 2), packed{1}
	master := must(object.Register(nodes[0], &value, object.Name("count")))
	var file disk
	_, wait := recording(t, nodes[1], &file, record.Config{}, "count")
	for value.N < 20 {
		value.N++
		must(master.Commit(ctx))
	}
	later := cotest.Cluster(t, 1)[0]
	waittest.Eventually(t, "the last version is recorded", func() bool {
		got, _ := reaches(t, later, file.reader())
		return got == 20
	})
	check(wait(true))
	p := served(t, later, file.reader(), record.PlayConfig{})
	replica := must(object.Map(ctx, later, object.Named("count"), &value))
	check(p.Play(ctx, 0))
	if must(replica.Sync(ctx, 20)); value.N != 20 {
		t.Errorf("got %d", value.N)
	}
}

// A frame refers to a version of the scene, which may be recorded after it.
func TestTilesSwapOnEachFrame(t *testing.T) {
	type frame struct{ Scene object.Ref }
	ctx, nodes, scene := t.Context(), cotest.Cluster(t, 2), counter{N: 1}
	scenes := must(object.Register(nodes[0], &scene, object.Name("scene")))
	f := frame{scenes.Ref()}
	frames := must(object.Register(nodes[0], &f, object.Name("frame")))
	var file disk
	r, wait := recording(t, nodes[1], &file, record.Config{Barrier: record.Barrier{Name: "swap", Height: 3, Grace: time.Minute}}, "frame", "scene")
	for scene.N < 10 {
		scene.N++
		f.Scene.Version++
		for _, m := range []*object.Master{frames, scenes} {
			before := r.Versions()
			must(m.Commit(ctx))
			waittest.Eventually(t, "it is recorded", func() bool { return r.Versions() > before })
		}
	}
	check(wait(true))

	later := cotest.Cluster(t, 3)
	p := served(t, later[0], file.reader(), record.PlayConfig{})
	shown := make(chan string)
	for _, n := range later[1:] {
		go func() {
			var f frame
			var scene counter
			var swapped []int
			lock := barrier.NewFrameLock(must(barrier.Map(ctx, n, object.Named("swap"))), must(object.Map(ctx, n, object.Named("frame"), &f)))
			replica := must(object.Map(ctx, n, f.Scene, &scene))
			for scene.N < 10 && lock.Next(ctx) {
				must(replica.Sync(ctx, f.Scene.Version))
				if _, ok := lock.Swap(ctx); ok {
					swapped = append(swapped, scene.N)
				}
			}
			shown <- fmt.Sprint(swapped)
		}()
	}
	check(errors.Join(p.WaitForReplicas(ctx, 2), p.Play(ctx, 0)))
	for range 2 {
		if got := <-shown; got != "[1 2 3 4 5 6 7 8 9 10]" {
			t.Errorf("a tile swapped to %s", got)
		}
	}
}

func TestPlayIsNoFasterThanItsSpeed(t *testing.T) {
	var file disk
	check(counted(t, &file, 5, 50))
	n := cotest.Cluster(t, 1)[0]
	p := served(t, n, file.reader(), record.PlayConfig{})
	first := p.Time()
	check(errors.Join(p.Play(t.Context(), 0), p.Close()))
	const want = 200 * time.Millisecond
	speed, began := float64(p.Time()-first)/float64(want), time.Now()
	check(served(t, n, file.reader(), record.PlayConfig{}).Play(t.Context(), speed))
	if took := time.Since(began); took < want-time.Millisecond {
		t.Errorf("it took %v", took)
	}
}
