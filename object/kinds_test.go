package object_test

import (
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func TestAStaticObjectIsMappedAndNeverCommitted(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent, got := frame{Title: "fixed"}, frame{}
	m := register(t, nodes[0], &sent, object.Static())
	sent.Title = "moved"
	if v, err := m.Commit(bounded(t)); v != object.First || err == nil || !strings.Contains(err.Error(), "Static") {
		t.Fatalf("Commit gave version %d, %v", v, err)
	}
	r := mapped(t, nodes[1], m.Ref(), &got, object.Writable())
	if got.Title != "fixed" {
		t.Fatalf("got %+v", got)
	}
	if got.Number++; r.Commit(bounded(t)) == nil {
		t.Fatal("a static object took a replica's commit")
	}
}

func TestSnapshotsMakeAVersionOfEveryCommit(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent, got, old frame
	m := register(t, nodes[0], &sent, object.Snapshots(), object.Keep(2))
	r := mapped(t, nodes[1], m.Ref(), &got)
	if v := commit(t, m); v != 2 {
		t.Fatalf("an unchanged value gave version %d", v)
	}
	count(t, m, &sent, 3)
	syncs(t, r, 5, 5)
	if mapped(t, nodes[1], m.Ref().At(4), &old); got.Number != 3 || old.Number != 2 {
		t.Fatalf("numbers %d and %d", got.Number, old.Number)
	}
	if _, err := m.Commit(bounded(t), object.Only("Number")); err == nil {
		t.Fatal("Only was ignored")
	}
}

func TestOnlySendsWhatWasDeclaredAndLosesNothingElse(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent, got := frame{Pixels: make([]byte, 1<<20)}, frame{}
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got)
	sent.Number, sent.Title, sent.Pixels[10], sent.Pixels[500_000] = 1, "later", 1, 2
	syncs(t, r, commit(t, m, object.Only("Number"), object.OnlyRange("Pixels", 0, 64)), 2)
	if got.Number != 1 || got.Title != "" || got.Pixels[10] != 1 || got.Pixels[500_000] != 0 {
		t.Fatalf("got number %d, title %q", got.Number, got.Title)
	}
	for want, opt := range map[string]object.CommitOption{"Nmuber": object.Only("Nmuber"), "Pixels": object.OnlyRange("Pixels", 5, 1<<21)} {
		if v, err := m.Commit(bounded(t), opt); v != 2 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d, and error %v without %q", v, err, want)
		}
	}
	if syncs(t, r, commit(t, m), 3); !reflect.DeepEqual(got, sent) {
		t.Fatal("a plain commit did not send the rest")
	}
}

// A tally packs the counters that were bumped.
type tally struct {
	Counts []uint16
	bumped []byte
}

func (c *tally) bump(i int) {
	c.Counts[i]++
	c.bumped = binary.AppendUvarint(c.bumped, uint64(i))
}

func (c *tally) Pack() (change []byte, err error) {
	change, c.bumped = c.bumped, nil
	return change, nil
}

func (c *tally) Unpack(change []byte) error {
	for len(change) > 0 {
		i, n := binary.Uvarint(change)
		c.Counts[i]++
		change = change[n:]
	}
	return nil
}

func TestAPackerSendsItsOwnChanges(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent := tally{Counts: make([]uint16, 1000)}
	var got, late, shrunk tally
	var untyped, watched any
	m := register(t, nodes[0], &sent, object.Keep(2))
	r := mapped(t, nodes[1], m.Ref(), &got, object.MaxVersions(1))
	plain, monitor := mapped(t, nodes[1], m.Ref(), &untyped), mapped(t, nodes[1], m.Ref(), &watched, object.Latest())
	tampered := mapped(t, nodes[1], m.Ref(), &shrunk)
	if v := commit(t, m); v != object.First {
		t.Fatalf("an empty pack made version %d", v)
	}
	sent.bump(7)
	commit(t, m)
	sent.bump(8)
	if _, err := m.Commit(briefly(t)); err == nil {
		t.Fatal("the replica did not hold the master up")
	}
	syncs(t, r, object.Next, 2)
	sent.bump(9)
	syncs(t, r, commit(t, m), 3)
	mapped(t, nodes[1], m.Ref().At(2), &late)
	if !reflect.DeepEqual(got, sent) || late.Counts[7] != 1 || late.Counts[8] != 0 {
		t.Fatal("the pack of a failed commit was lost, or an old version has it")
	}

	_, err := plain.Sync(bounded(t), object.Next)
	is(t, err, object.ErrType)
	if syncs(t, monitor, 3, 3); watched.(map[string]any)["Counts"].([]uint16)[9] != 1 {
		t.Fatalf("the monitor has %v", watched)
	}
	shrunk.Counts = nil
	if _, err := tampered.Sync(bounded(t), object.Next); err == nil || !strings.Contains(err.Error(), "panic") {
		t.Fatalf("got %v", err)
	}
}

func TestKeepFramesCountsFramesAndNotCommits(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent frame
	m := register(t, nodes[0], &sent, object.KeepFrames(2))
	for _, step := range []struct {
		frame   uint64
		commits int
		oldest  object.Version
	}{{1, 3, 1}, {2, 1, 1}, {3, 0, 4}, {4, 2, 5}, {9, 0, 7}} {
		commit(t, m, object.Frame(step.frame))
		for range step.commits {
			sent.Number++
			commit(t, m, object.Frame(step.frame))
		}
		var got frame
		v, err := object.Fetch(bounded(t), nodes[1], m.Ref().At(object.Oldest), &got)
		if v != step.oldest || got.Number != int(v)-1 || err != nil {
			t.Fatalf("frame %d: the oldest is %d with number %d, %v; want %d", step.frame, v, got.Number, err, step.oldest)
		}
	}
}

func TestLatestSkipsVersionsAndCostsNothingUntilItSyncs(t *testing.T) {
	app := start(t, co.Config{})
	monitor, proxy := behind(t, app, co.Config{})
	sent, got := frame{Pixels: make([]byte, 100_000)}, frame{}
	m := register(t, app, &sent)
	r := mapped(t, monitor, m.Ref(), &got, object.Latest())
	before := proxy.Down()
	syncs(t, r, object.Head, 1)
	syncs(t, r, object.Newest, 1)
	for range 50 {
		fill(sent.Pixels, sent.Number+1)
		count(t, m, &sent, 1)
	}
	if <-r.Changed(); proxy.Down()-before > 10_000 {
		t.Fatalf("%d bytes came without a Sync", proxy.Down()-before)
	}
	if syncs(t, r, object.Next, 51); !reflect.DeepEqual(got, sent) {
		t.Fatal("the replica differs")
	}
	waiting := later(func() error { _, err := r.Sync(bounded(t), 53); return err })
	count(t, m, &sent, 2)
	if err := waiting(); err != nil || got.Number != 52 {
		t.Fatalf("number %d, %v", got.Number, err)
	}
	_ = m.Close()
	_, err := r.Sync(bounded(t), object.Next)
	is(t, err, object.ErrMasterGone)
	if _, err := object.Map(bounded(t), monitor, m.Ref(), &got, object.Latest(), object.MaxVersions(1)); err == nil || errors.Is(err, object.ErrNotFound) {
		t.Fatalf("Latest with MaxVersions gave %v", err)
	}
}
