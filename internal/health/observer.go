package health

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/condition"
	"github.com/collage/collage/internal/wait"
	"github.com/collage/collage/object"
)

const (
	// patience is how long a node may take to answer. Listing objects takes half of it if a replica is frozen.
	patience = time.Second
	// warmUp is the time over which the first snapshot's rates are taken.
	warmUp = 300 * time.Millisecond
)

// Config says what a whole cluster has.
type Config struct {
	Join   []string // addresses at which a node should answer
	Expect []string // names of nodes
	Self   bool     // the observer's own node is a part of it
}

// An Observer takes snapshots of a node's cluster. It is for one goroutine.
type Observer struct {
	node    *co.Node
	cfg     Config
	history history
	joined  []*co.Peer // for each address, the last that answered
}

// NewObserver asks nothing yet.
func NewObserver(n *co.Node, cfg Config) *Observer {
	return &Observer{node: n, cfg: cfg, joined: make([]*co.Peer, len(cfg.Join))}
}

// Snapshot connects to every node, and takes a few seconds at most. It means nothing if ctx has ended.
func (o *Observer) Snapshot(ctx context.Context) Snapshot {
	if o.history == nil {
		o.history.add(o.sample(ctx))
		_ = wait.Sleep(ctx, warmUp)
	}
	return o.history.add(o.sample(ctx))
}

// Watch gives a snapshot every interval, until ctx ends.
func (o *Observer) Watch(ctx context.Context, interval time.Duration) iter.Seq[Snapshot] {
	return func(yield func(Snapshot) bool) {
		for {
			began, first := time.Now(), o.history == nil
			s := o.Snapshot(ctx)
			if first {
				began = time.Now()
			}
			if ctx.Err() != nil || !yield(s) || wait.Sleep(ctx, interval-time.Since(began)) != nil {
				return
			}
		}
	}
}

// A sample is what the cluster told at one time.
type sample struct {
	time       time.Time
	answers    []answer
	unanswered map[string]error // by address
	expect     []string
}

// An answer is what one node told.
type answer struct {
	Member
	barriers  []barrier.Status
	objects   []object.Info
	condition condition.Condition
	clock     co.Clock
	listed    time.Time // when objects came
	seen      time.Time
}

func isObserver(labels map[string]string) bool {
	return slices.Contains([]string{"top", "check", "doctor"}, labels[wire.ToolLabel])
}

// isBystander is true of a tool on which nothing depends, and which has nothing to tell.
func isBystander(m Member) bool {
	serves := slices.Contains([]string{"", "serve", "replay", "run", "barrier"}, m.Stats.Labels[wire.ToolLabel])
	return isObserver(m.Stats.Labels) || m.Err != nil && !serves
}

func (o *Observer) sample(ctx context.Context) *sample {
	s := &sample{unanswered: o.join(ctx), expect: o.cfg.Expect}
	members := slices.DeleteFunc(Survey(ctx, o.node, patience), isBystander)
	if o.cfg.Self {
		members = append(members, Member{Peer: (*co.Peer)(node.Of(o.node).Self().Handle()), Stats: o.node.Stats()})
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.answers = make([]answer, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		if s.answers[i].Member = m; m.Err == nil {
			calls.Go(func() { s.answers[i].Err = s.answers[i].fill(ctx, m.Stats.ID == o.node.ID()) })
		}
	}
	calls.Wait()
	s.answers, s.time = slices.DeleteFunc(s.answers, func(a answer) bool { return isBystander(a.Member) }), time.Now()
	return s
}

func (a *answer) fill(ctx context.Context, self bool) (err error) {
	if !self {
		a.clock, err = a.Peer.Clock(ctx)
	}
	if err == nil {
		a.condition, err = condition.Of(ctx, node.PeerOf(a.Peer))
	}
	if err == nil {
		a.barriers, err = barrier.ListPeer(ctx, a.Peer)
	}
	if err == nil {
		a.objects, err = object.ListPeer(ctx, a.Peer)
	}
	a.listed = time.Now()
	return err
}

// join dials each address whose link has ended, and returns why some do not answer.
func (o *Observer) join(ctx context.Context) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	failures := make([]error, len(o.joined))
	var dials sync.WaitGroup
	for i, p := range o.joined {
		if p == nil || p.Err() != nil {
			dials.Go(func() { o.joined[i], failures[i] = o.node.Connect(ctx, o.cfg.Join[i]) })
		}
	}
	dials.Wait()
	unanswered := map[string]error{}
	for i, err := range failures {
		if err != nil {
			unanswered[o.cfg.Join[i]] = err
		}
	}
	return unanswered
}
