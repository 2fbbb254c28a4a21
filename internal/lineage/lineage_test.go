package lineage_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/lineage"
)

// A master is a lineage with its versions, from the oldest that it has.
type master struct {
	lineage.Lineage
	newest   uint64
	versions []uint64 // by their first numbers
}

// Standbys of any earlier master, at any of its versions, are promoted and commit. None hears of another.
func TestNoNumberIsGivenTwice(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		masters, made, epoch := []master{{newest: 1, versions: []uint64{1}}}, map[uint64]bool{1: true}, uint64(0)
		for highest := uint64(1); len(masters) < 20; {
			old := masters[random.IntN(len(masters))]
			behind := random.IntN(len(old.versions))
			if old.newest-uint64(behind) < old.Start() { // it got those from this master's predecessor
				behind = 0
			}
			versions := old.versions[:len(old.versions)-behind]
			versions = append([]uint64{}, versions[random.IntN(len(versions)):]...)
			newest := old.newest - uint64(behind)
			epoch += 1 + uint64(random.IntN(3))
			l, err := old.Promote(epoch, newest+1-uint64(len(versions)), newest, 0)
			if err != nil || l.Start() <= highest {
				t.Fatalf("seed %d: %+v starts at or below %d: %v", seed, l, highest, err)
			}
			m := master{l, l.Start(), versions}
			for range random.IntN(3) {
				m.newest++
				made[m.newest], m.versions = true, append(m.versions, m.newest)
			}
			masters, highest = append(masters, m), m.newest

			has := map[uint64]bool{}
			for i, v := range m.versions {
				want := m.newest - uint64(len(m.versions)-1-i)
				if got, ok := l.Position(v); !ok || got != want || l.Version(want) != v {
					t.Fatalf("seed %d: %+v has %d at %d, %v, and %d at %d", seed, l, v, got, ok, l.Version(want), want)
				}
				has[v] = true
			}
			for v := range made {
				if at, ok := l.Position(v); ok && !has[v] && at <= m.newest && m.newest-at < uint64(len(m.versions)) {
					t.Fatalf("seed %d: %+v takes %d, which it lacks, for %d", seed, l, v, l.Version(at))
				}
			}
			if r := wire.Read(l.Append(nil)); !reflect.DeepEqual(lineage.Read(&r), l) || r.Err() != nil {
				t.Fatalf("seed %d: %+v does not cross the wire", seed, l)
			}
		}
	}
}

func TestWhatNeverChangesKeepsItsNumberAndOneLeap(t *testing.T) {
	l, at := lineage.Lineage{}, uint64(1)
	for epoch := range uint64(1000) {
		var err error
		if l, err = l.Promote(1e18+epoch*1e9, at, at, 0); err != nil {
			t.Fatal(err)
		}
		at = l.Start()
	}
	if len(l.Leaps) != 1 || l.Version(at) != 1 {
		t.Errorf("got %+v", l)
	}
}

func TestASuccessorLeapsOverOneThatItHasHeardOf(t *testing.T) {
	const heard = 5000*lineage.Stride + 7
	if l, err := new(lineage.Lineage).Promote(2, 5, 5, heard); err != nil || l.Start() < heard+lineage.Stride {
		t.Errorf("got %+v, %v", l, err)
	}
	if _, err := new(lineage.Lineage).Promote(2, 1<<63-5, 1<<63-5, 0); err == nil {
		t.Error("the numbers have wrapped around")
	}
}

func TestLeapsThatDoNotRiseAreMalformed(t *testing.T) {
	for _, leaps := range [][]lineage.Leap{{{From: 5, To: 5}}, {{From: 1, To: 9}, {From: 8, To: 20}}, {{From: 1, To: 1 << 63}}} {
		r := wire.Read((&lineage.Lineage{Leaps: leaps}).Append(nil))
		if lineage.Read(&r); r.Err() == nil {
			t.Errorf("%v was read", leaps)
		}
	}
}
