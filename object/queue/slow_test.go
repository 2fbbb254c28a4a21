package queue_test

import (
	"context"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/testutil/linktest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object/queue"
)

const sendQueue = 1 << 20

// patient lets a link stay frozen for as long as a test needs.
func patient(_ int, cfg *co.Config) { cfg.PeerTimeout, cfg.Limits.Queue = time.Minute, sendQueue }

// until polls for what no call can wait for.
func (r rig) until(cond func() bool) {
	r.Helper()
	for tick := time.Tick(time.Millisecond); !cond(); <-tick {
		r.is(r.ctx.Err(), nil)
	}
}

// reported returns once the master has handled all that n has sent to it.
func (r rig) reported(n *co.Node) {
	r.Helper()
	r.is(r.consumer(n, 0).Close(), nil)
}

func TestWaitingCallsWaitForRoom(t *testing.T) {
	for _, size := range []int{30 << 10, 60 << 10} { // on either connection
		r := newRig(t, patient)
		far, proxy := r.far(time.Minute)
		m := must(queue.New[[]byte](r.home))
		c := must(queue.Map[[]byte](r.ctx, far, m.Ref(), queue.Prefetch(0)))
		const calls = 1000
		var results []<-chan error
		for range calls {
			results = append(results, r.blocked(func(ctx context.Context) error { return failure(c.Next(ctx)) }))
		}
		r.reported(far)
		proxy.Freeze()
		r.is(m.Push(r.ctx, slices.Repeat([][]byte{make([]byte, size)}, calls+1)...), nil)
		if _, _, queued := node.PeerOf(cotest.Peer(t, r.home, far)).Traffic(); queued > 2*sendQueue {
			t.Errorf("%d bytes are queued for a link that takes nothing", queued)
		}
		r.is(failure(must(queue.Map[[]byte](r.ctx, r.away, m.Ref(), queue.Prefetch(0))).Pop(r.ctx)), nil)
		proxy.Thaw()
		for _, result := range results {
			r.is(<-result, nil)
		}
	}
}

func TestPrefetchResumesByItself(t *testing.T) {
	r := newRig(t, patient)
	far, proxy := r.far(time.Minute)
	m := must(queue.New[[]byte](r.home))
	c := must(queue.Map[[]byte](r.ctx, far, m.Ref(), queue.Prefetch(5000)))
	r.is(failure(c.Pop(r.ctx)), queue.ErrEmpty)
	r.reported(far)
	proxy.Freeze()
	r.is(m.Push(r.ctx, slices.Repeat([][]byte{make([]byte, 30<<10)}, 1000)...), nil)
	r.equal(m.Len() > 0, true)
	proxy.Thaw()
	r.until(func() bool { return m.Len() == 0 })
}

func TestALargeItemIsNotPassedForEver(t *testing.T) {
	r := newRig(t, patient)
	stream, single := must(queue.New[[]byte](r.home)), must(queue.New[[]byte](r.home))
	busy := must(queue.Map[[]byte](r.ctx, r.away, stream.Ref(), queue.Prefetch(500)))
	items := slices.Repeat([][]byte{make([]byte, 64<<10)}, 1000)
	r.is(stream.Push(r.ctx, items...), nil)
	flowing, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for i := 0; ; i++ {
			item, err := busy.Next(r.ctx)
			if item.Done(); err != nil || stream.Push(r.ctx, items[0]) != nil {
				return
			}
			if i == 10 {
				close(flowing)
			}
		}
	}()
	<-flowing
	r.is(single.Push(r.ctx, make([]byte, 4*sendQueue)), nil)
	item, err := must(queue.Map[[]byte](r.ctx, r.away, single.Ref())).Pop(r.ctx)
	r.is(err, nil)
	r.equal(len(item.Value), 4*sendQueue)
	r.is(stream.Close(), nil)
	<-ended
}

func TestRepeatedCallsDoNotFloodALink(t *testing.T) {
	r := newRig(t, patient)
	far, proxy := r.far(time.Minute)
	r.is(r.Push(r.ctx, 1), nil)
	c, closing := r.consumer(far, 0), r.consumer(far, 0)
	item, home := r.pop(c, 1, 1), cotest.Peer(t, far, r.home)
	proxy.Freeze()
	linktest.Congest(t, home)
	before := linktest.Posted(home)
	for range 50_000 {
		item.Done()
		r.is(failure(c.Pop(waittest.Impatient(r.ctx))), context.Canceled)
	}
	if more := linktest.Posted(home) - before; more > linktest.Slack {
		t.Errorf("%d more bytes wait for a congested link", more)
	}
	held, closed := r.blocked(next(c)), r.blocked(next(closing))
	r.is(closing.Close(), nil)
	r.is(<-closed, net.ErrClosed)
	proxy.Thaw()
	r.is(r.Wait(r.ctx), nil)
	r.is(r.Push(r.ctx, 2), nil)
	r.is(<-held, nil)
}
