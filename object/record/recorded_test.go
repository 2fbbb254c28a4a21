package record_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/record"
)

// The files under testdata are of version 1 of the format. They are never written anew.
func TestFilesOfVersion1StillOpen(t *testing.T) {
	ctx, n := t.Context(), cotest.Cluster(t, 1)[0]
	p := served(t, n, bytes.NewReader(must(os.ReadFile("testdata/v1.rec"))), record.PlayConfig{})
	var count counter
	var scene part
	counts, scenes := must(object.Map(ctx, n, object.Named("count"), &count)), must(object.Map(ctx, n, object.Named("scene"), &scene))
	check(p.Play(ctx, 0))
	got := fmt.Sprint(must(counts.Sync(ctx, object.Newest)), count, must(scenes.Sync(ctx, object.Newest)), describe(&scene, map[*part]int{}))
	if got != "3 {3 [1 2 255]} 2(1 [](2 [0.5]#0)#1)" || p.Barrier() != (record.Barrier{Name: "swap", Height: 3, Grace: time.Second}) {
		t.Errorf("got %s and %+v", got, p.Barrier())
	}
	var loaded part
	check(object.Load(bytes.NewReader(must(os.ReadFile("testdata/v1.saved"))), &loaded))
	if got := describe(&loaded, map[*part]int{}); got != "(1 [](2 [0.5]#0)#1)" {
		t.Errorf("got %s", got)
	}
}

// The checksums are made to fit, as they would hide all that is behind them.
func FuzzRecords(f *testing.F) {
	f.Add([]byte("\x81\xa1N\x01"), []byte("\x93\x01\xa1N\x92\x00\x02"), uint64(2), 0, true)
	f.Add([]byte("\x91\x01"), []byte("\x93\x01\xa1N\x92\x00\x02"), uint64(2), 0, true)
	f.Add([]byte("\x01"), []byte("\xc1"), uint64(9), 0, false)
	f.Add([]byte("\x01"), []byte("\x02"), uint64(1<<63-1), 2, true)
	f.Fuzz(func(t *testing.T, first, second []byte, version uint64, number int, change bool) {
		var file bytes.Buffer
		w, kind := recfile.NewWriter(&file), map[bool]recfile.Kind{true: recfile.Change, false: recfile.Snapshot}[change]
		check(w.Write(recfile.Record{Kind: recfile.Snapshot, Name: "x", Version: 1, Data: first}))
		check(w.Write(recfile.Record{Kind: kind, Name: "x", Object: number & 3, Version: version, Data: second}))
		check(w.Finish())
		p, err := record.Open(&file, record.PlayConfig{Keep: 1})
		if err != nil {
			return
		}
		defer p.Close()
		if n := cotest.Cluster(t, 1)[0]; p.Serve(n) == nil && p.Play(t.Context(), 0) == nil {
			if _, err := record.Save(t.Context(), n, io.Discard, p.Refs()[0]); err != nil {
				t.Errorf("it played, and can't be mapped: %v", err)
			}
		}
	})
}
