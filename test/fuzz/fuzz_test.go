package fuzz

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

// A script is a list of steps, each a way, a service, a message, a length and a payload.
// The fake frames them, so most mutations change a field and leave the stream whole.
const (
	onControl = iota
	onBulk
	inBlocks // on the bulk lane: compressed if that is shorter
	byNode   // no frame: the node's application does the action that the message numbers
	ways

	maxSteps = 64
)

// Changed bytes seldom make a long number, so the spare bits of a step's way choose one of these,
// and those of its service the byte that it replaces.
var extremes = []uint64{
	math.MaxUint64, math.MaxUint64 - 1, math.MaxUint64 - 2, math.MaxUint64 - 3,
	math.MaxInt64, math.MaxInt64 + 1, math.MaxUint32, math.MaxInt32 + 1, 1 << 16,
}

// The actions.
const (
	commit = iota
	push
	syncHead
	syncNewest
	syncLatest
	propose
	enter
	gather
	syncBarrier
	resize
	pop
	call
	acquire

	// In place of those, with failover.
	syncStandby
	promoteObject
	promoteBarrier
	swapFrame
	lead

	actions
)

// An action runs until it has returned or has sent the fake a message of the kind asks.
type action struct {
	asks wire.Kind
	do   func(ctx context.Context) error
}

// entangle makes the node a user of the fake's supposed objects, and returns what it can then do.
//
// A node dials the addresses that a peer names only during a Map. Every Map ends here, before
// the script starts, and no action may add one: a mutated address must never be dialled.
func (w *world) entangle(f *fake) [actions]action {
	t, ctx, p := w.t, w.ctx, w.peer(f)
	f.hosting.Store(true)
	defer f.hosting.Store(false)
	var followed, sampled, written scene
	far := object.Named("far object")
	follower := got(object.Map(ctx, w.node, far, &followed))(t)                  // subscription 1
	sampler := got(object.Map(ctx, w.node, far, &sampled, object.Latest()))(t)   // 2
	writer := got(object.Map(ctx, w.node, far, &written, object.Writable()))(t)  // 3
	member := got(barrier.Map(ctx, w.node, object.Named("far barrier")))(t)      // participant 2
	delegated := got(barrier.New(w.node, 2, barrier.TrackOn(p)))(t)              // 3
	consumer := got(queue.Map[scene](ctx, w.node, object.Named("far queue")))(t) // consumer 1
	return [actions]action{
		commit: {0, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond) // a replica may hold its master up
			defer cancel()
			_, _ = w.master.Sync(ctx, object.Head)
			w.value.Frame++
			return errorOf(w.master.Commit(ctx))
		}},
		push:       {0, func(ctx context.Context) error { return w.queue.Push(ctx, 1, 2, 3) }},
		syncHead:   {0x0301, func(ctx context.Context) error { return errorOf(follower.Sync(ctx, object.Head)) }},
		syncNewest: {0x0305, func(ctx context.Context) error { return errorOf(follower.Sync(ctx, object.Newest)) }},
		syncLatest: {0x0301, func(ctx context.Context) error { return errorOf(sampler.Sync(ctx, object.Head)) }},
		propose: {0x0201, func(ctx context.Context) error {
			_, _ = writer.Sync(ctx, object.Head)
			written.Frame++
			return writer.Commit(ctx)
		}},
		enter:       {0x0402, func(ctx context.Context) error { return errorOf(member.Enter(ctx)) }},
		gather:      {0x0402, func(ctx context.Context) error { _, _, err := barrier.Gather(ctx, delegated, 1); return err }},
		syncBarrier: {0x0404, func(ctx context.Context) error { return errorOf(member.Sync(ctx, object.Newest)) }},
		resize: {0x040C, func(ctx context.Context) error {
			_ = delegated.SetHeight(3)
			return errorOf(delegated.Commit(ctx))
		}},
		pop:     {0x0502, func(ctx context.Context) error { return errorOf(consumer.Pop(ctx)) }},
		call:    {0x0201, func(ctx context.Context) error { return errorOf(p.Stats(ctx)) }},
		acquire: {0x0207, func(ctx context.Context) error { return errorOf(p.AcquireToken(ctx)) }},
	}
}

// A setup is what the fake and the node are to each other.
type setup struct {
	features uint64
	entangle func(*world, *fake) [actions]action
	first    int // of its actions
	count    int
	skips    func(kind wire.Kind, payload []byte) bool
}

var plain = setup{entangle: (*world).entangle, count: syncStandby, skips: supersedes}

// supersedes reports a claim that may be for one of the node's own names, which is any peer's right.
func supersedes(kind wire.Kind, payload []byte) bool {
	return kind == 0x0104 && slices.ContainsFunc([]string{"scene", "swap", "work"}, func(name string) bool {
		return bytes.Contains(payload, []byte(name))
	})
}

// A performance is one script, played to a new world.
type performance struct {
	*world
	setup   setup
	fake    *fake
	actions [actions]action
	calls   sync.WaitGroup

	// Guarded by fake.mu.
	running   [actions]bool
	succeeded [actions]bool
}

// play runs script, then inspect, and checks the node once the fake has gone.
func (c setup) play(t *testing.T, script []byte, inspect func(*performance)) {
	p := &performance{world: newWorld(t), setup: c}
	p.fake = dialFake(p.ctx, t, p.node, c.features)
	p.actions = c.entangle(p.world, p.fake)
	next, stop := iter.Pull(p.node.Events(p.ctx))
	defer stop()
	next() // starts the watch, which would miss an earlier departure

	p.run(script)
	inspect(p)
	p.fake.close()
	for e, ok := next(); !ok || e.Kind == co.Joined; e, ok = next() {
		must(t, p.ctx.Err())
	}
	p.calls.Wait()
	if p.ctx.Err() != nil {
		t.Fatal("a call outlived the peer that it waited for")
	}
	p.wantService()
}

func (p *performance) run(script []byte) {
	for steps := 0; len(script) >= 4 && steps < maxSteps; steps++ {
		way, message := script[0]%ways, script[2]
		kind := wire.Kind(script[1]%8)<<8 | wire.Kind(message%32)
		payload := script[4:min(4+int(script[3]), len(script))]
		at, extreme := int(script[1]/8)-1, extremes[int(script[0]/ways)%len(extremes)]
		if script = script[4+len(payload):]; at >= 0 && at < len(payload) {
			payload = fields(payload[:at], extreme, payload[at+1:])
		}
		switch {
		case way == byNode:
			if !p.fake.settle(p.t) {
				return
			}
			p.act(p.setup.first + int(message-byte(p.setup.first))%p.setup.count)
		case p.setup.skips(kind, payload):
		case kind == wire.KindGoodbye:
			p.fake.send(control, kind, payload)
			p.fake.send(bulk, kind, payload)
			return
		case way == inBlocks:
			p.fake.send(bulk, wire.KindBlocks, wire.AppendHeader(nil, kind, len(payload)))
			if packed := compress(payload); len(packed) < len(payload) {
				p.fake.send(bulk, wire.KindPacked, packed)
			} else if len(payload) > 0 {
				p.fake.send(bulk, wire.KindPlain, payload)
			}
		default:
			p.fake.send(int(way), kind, payload)
		}
	}
	p.fake.settle(p.t)
}

func (p *performance) act(i int) {
	f, a := p.fake, p.actions[i]
	var busy bool
	var before int
	asked := func() int {
		if i == syncNewest { // a replica that has lost a version subscribes again in place of asking
			return f.seen[a.asks] + f.seen[0x0301]
		}
		return f.seen[a.asks]
	}
	f.note(func() {
		// The two syncs share a replica, and one would wait for the other without a word.
		busy = p.running[i] || (i == syncHead || i == syncNewest) && (p.running[syncHead] || p.running[syncNewest])
		p.running[i], before = p.running[i] || !busy, asked()
	})
	if busy {
		return
	}
	p.calls.Go(func() {
		err := a.do(p.ctx)
		f.note(func() { p.running[i], p.succeeded[i] = false, err == nil })
	})
	f.await(p.t, fmt.Sprintf("a message for action %d", i), func() bool { return !p.running[i] || asked() > before })
}

func FuzzPeer(f *testing.F) { plain.fuzz(f, seeds) }

func (c setup) fuzz(f *testing.F, seeds []seed) {
	for _, s := range seeds {
		f.Add(s.script)
	}
	f.Fuzz(func(t *testing.T, script []byte) { c.play(t, script, func(*performance) {}) })
}
