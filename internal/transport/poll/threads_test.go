package poll_test

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collage/collage/internal/transport/poll"
)

type discarding struct{ space [64]byte }

func (d *discarding) Space() []byte { return d.space[:] }
func (*discarding) Filled(int)      {}
func (*discarding) Ended(error)     {}

func TestAStarvedReaderGetsAThreadForAWhile(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	done := poll.AddThreads()
	defer done()
	p, err := poll.New()
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	near, far := net.Pipe()
	defer near.Close()
	defer p.Add(far, new(discarding)).Remove()
	var stop atomic.Bool
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop.Store(true)
	busy.Go(func() {
		for !stop.Load() {
		}
	})
	frames := time.Tick(time.Second / 60)
	for frame := 0; runtime.GOMAXPROCS(0) == 1; frame++ {
		if _, err := near.Write([]byte{1}); err != nil || frame == 600 {
			t.Fatalf("no thread after %d frames: %v", frame, err)
		}
		<-frames
	}
	if done(); runtime.GOMAXPROCS(0) != 1 {
		t.Errorf("GOMAXPROCS stays %d", runtime.GOMAXPROCS(0))
	}
}
