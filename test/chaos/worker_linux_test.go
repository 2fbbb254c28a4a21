package chaos_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
)

const (
	frameTime = 50 * time.Millisecond
	// Shorter than most faults, so that a call which waits for the network and not for its context shows.
	callLimit  = 300 * time.Millisecond
	startLimit = 2 * time.Second
)

func TestMain(m *testing.M) { proctest.Main(m, work) }

// A worker is the application or a tile. It uses the library's public API only.
type worker struct {
	*journal
	node        *co.Node
	seed        uint64
	largest     int
	peerTimeout time.Duration
	resigns     bool
}

// work runs until SIGTERM, and then closes in order.
func work() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var cfg co.Config
	cfg.RegisterFlags(flag.CommandLine)
	dir, seed := flag.String("logs", "", "the directory"), flag.Uint64("seed", 0, "for all choices")
	largest := flag.Int("largest", 0, "the bytes of the largest change")
	proc, failover := flag.String("proc", "", "the name of its log"), flag.Bool("failover", false, "follow, and stand by")
	resigns := flag.Bool("resigns", false, "hand over now and then")
	flag.Parse()
	w := &worker{journal: openJournal(*dir, *proc), seed: *seed, largest: *largest, peerTimeout: cfg.PeerTimeout, resigns: *resigns}
	cfg.Logger = slog.New(slog.NewTextHandler(w, nil))

	for w.node == nil {
		if ctx.Err() != nil {
			return
		}
		_ = w.call(ctx, "start", startLimit, func(ctx context.Context) (err error) {
			w.node, err = co.Start(ctx, cfg)
			return err
		})
	}
	var loops sync.WaitGroup
	if *failover {
		w.followAll(ctx, &loops)
	} else {
		w.remapAll(ctx, &loops, len(cfg.Join) == 0)
	}
	loops.Wait()
	w.close("node", w.node.Close)
}

func (w *worker) remapAll(ctx context.Context, loops *sync.WaitGroup, isApp bool) {
	if isApp {
		loops.Go(func() { w.commitScene(ctx) })
		loops.Go(func() { w.commitHeights(ctx, strict) })
		loops.Go(func() { w.commitHeights(ctx, elastic) })
	} else {
		loops.Go(func() { w.watchTraffic(ctx) })
	}
	loops.Go(func() { w.keepMapped(ctx, scene, w.followScene) })
	loops.Go(func() { w.keepMapped(ctx, strict, w.takePart) })
	loops.Go(func() { w.keepMapped(ctx, elastic, w.takePart) })
}

// close holds a Close, which takes no context, to the PeerTimeout that the manual gives it.
func (w *worker) close(what string, f func() error) {
	_ = w.call(context.Background(), "close "+what, w.peerTimeout, func(context.Context) error { return f() })
}

// random gives each loop its own sequence.
func (w *worker) random(loop string) *rand.Rand {
	return rand.New(rand.NewPCG(w.seed, uint64(crc32.ChecksumIEEE([]byte(w.proc+loop)))))
}

func (w *worker) watchTraffic(ctx context.Context) {
	for pause(ctx, 4*frameTime) {
		stats, received := w.node.Stats(), uint64(0)
		for _, g := range stats.Groups {
			received += g.BytesReceived
		}
		for _, p := range stats.Peers {
			w.log(event{Kind: traffic, N: int64(received), Text: p.Addr})
		}
	}
}

// A world is the shared value.
type world struct {
	Frame  uint64
	Labels map[string]uint32
	Mesh   []byte
}

// sum does without the library's encoding. Package fmt sorts a map's keys.
func (w *world) sum() uint32 {
	return crc32.Update(crc32.ChecksumIEEE(fmt.Append(nil, w.Frame, w.Labels, len(w.Mesh))), crc32.IEEETable, w.Mesh)
}
