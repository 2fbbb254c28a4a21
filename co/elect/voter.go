package elect

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/election"
	"github.com/collage/collage/internal/service/election/core"
	"github.com/collage/collage/internal/wait"
)

// A voter gives its core a lock, a clock and links.
type voter struct {
	node   *node.Node
	name   string
	voters []string
	entry  directory.Entry
	cancel context.CancelFunc

	mu        sync.Mutex
	core      *core.Voter
	closed    bool
	changed   wait.Cond
	term      *Term
	waiting   int // calls of Lead
	resigning int
	lonely    time.Time // since when Lead has lacked a majority; zero once that is logged
	watch     *directory.Watch
	mistake   string // the last that was logged
}

// claimName is the name under which every node remembers the election's highest epoch, as it does an object's.
// So the epochs rise even after all voters have restarted with their clocks set back.
func claimName(election string) string { return "co:elect/" + strconv.Quote(election) }

func entryName(election, voter string) string { return claimName(election) + "/" + voter }

// A link is a peer as the core sees it.
type link struct {
	*node.Peer
	election string
}

func (l link) Send(message []byte) { election.Send(l.Peer, l.election, message) }

func start(n *node.Node, name string, voters []string) (*voter, error) {
	dir, cfg := directory.Of(n), n.Config()
	ctx, cancel := context.WithCancel(n.Context())
	v := &voter{
		node: n, name: name, voters: voters, cancel: cancel,
		entry: dir.NewEntry(directory.Voter, entryName(name, cfg.Name)),
		core:  core.New(core.Config{Name: cfg.Name, Voters: voters, Patience: cfg.PeerTimeout, Random: rand.Uint64}, time.Now()),
	}
	if err := election.Of(n).Add(name, v); err != nil {
		cancel()
		return nil, err
	}
	if err := dir.Publish(v.entry, v, 0); err != nil {
		v.Close()
		return nil, err
	}
	v.watchClaim(ctx)
	for _, p := range n.Peers() {
		v.PeerJoined(p)
	}
	n.Go(func() { v.tick(ctx) })
	for _, other := range voters {
		if other != cfg.Name {
			n.Go(func() { v.keepLinked(ctx, other) })
		}
	}
	return v, nil
}

// Superseded implements directory.Owner. No entry of a voter has an epoch.
func (*voter) Superseded(error) {}

// keepLinked finds a voter through the peers, as the one that joins them may be the leader that dies.
func (v *voter) keepLinked(ctx context.Context, name string) {
	const pause = 100 * time.Millisecond
	for ok := true; ok; ok = wait.Sleep(ctx, pause) == nil {
		if found, err := directory.Of(v.node).Await(ctx, entryName(v.name, name)); err == nil {
			_ = wait.For(ctx, found.Peer.Ended())
		}
	}
}

func (v *voter) watchClaim(ctx context.Context) {
	dir, name := directory.Of(v.node), claimName(v.name)
	for ctx.Err() == nil {
		epoch := dir.Claim(name).Epoch
		v.step(func(now time.Time) { v.core.Raise(epoch, now) })
		if watch, err := dir.Watch(name, epoch, func(error) { v.watchClaim(ctx) }); err == nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			if v.watch = watch; v.closed {
				watch.Stop()
			}
			return
		}
	}
}

func (v *voter) tick(ctx context.Context) {
	for interval := time.Duration(0); wait.Sleep(ctx, interval) == nil; {
		v.step(func(now time.Time) {
			if interval > 0 {
				v.core.Tick(now)
			}
			interval = v.core.Interval()
		})
	}
}

func (v *voter) step(event func(now time.Time)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.closed {
		event(time.Now())
		v.update()
	}
}

// update follows each call of the core, with v.mu held.
func (v *voter) update() {
	epoch := v.core.Epoch()
	if v.term != nil && v.term.epoch != epoch {
		close(v.term.done)
		v.term = nil
	}
	if v.term == nil && epoch != 0 {
		v.term = &Term{v, epoch, make(chan struct{})}
	}
	v.changed.Broadcast()
	if _, err := v.core.Mistake(); err != nil && err.Error() != v.mistake {
		v.mistake = err.Error()
		v.node.Log().Warn("an election is set up wrongly", "election", v.name, "error", err)
	}
	switch {
	case v.waiting == 0 || v.core.HasMajority():
		v.lonely = time.Now()
	case !v.lonely.IsZero() && time.Since(v.lonely) >= node.WarnAfter:
		v.lonely = time.Time{}
		v.node.Log().Warn("still waiting for voters", "election", v.name, "why", v.core.Why())
	}
}

// want is called with v.mu held.
func (v *voter) want() {
	if !v.closed {
		v.core.Want(v.waiting > 0 && v.resigning == 0, time.Now())
		v.update()
	}
}

func (v *voter) lead(ctx context.Context) (*Term, error) {
	term, err := v.awaitTerm(ctx)
	if err == nil {
		directory.Of(v.node).Raise(claimName(v.name), term.epoch)
	}
	return term, err
}

func (v *voter) awaitTerm(ctx context.Context) (*Term, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.waiting++
	defer func() { v.waiting--; v.want() }()
	err := ctx.Err()
	if err == nil {
		v.want()
	}
	for v.term == nil {
		switch blocked, mistake := v.core.Mistake(); {
		case v.closed:
			return nil, net.ErrClosed
		case blocked:
			return nil, mistake
		case err != nil:
			return nil, fmt.Errorf("%s: %w", v.core.Why(), err)
		}
		if err = v.changed.Wait(ctx, &v.mu, nil); err == nil {
			err = ctx.Err()
		}
	}
	return v.term, nil
}

// Receive implements election.Voter.
func (v *voter) Receive(from *node.Peer, message []byte) (err error) {
	v.step(func(now time.Time) { err = v.core.Receive(link{from, v.name}, message, now) })
	return err
}

// PeerJoined implements election.Voter.
func (v *voter) PeerJoined(p *node.Peer) {
	if slices.Contains(v.voters, p.Name()) {
		v.step(func(now time.Time) {
			if p.Err() == nil { // else PeerGone may have passed
				v.core.Linked(link{p, v.name}, now)
			}
		})
	}
}

// PeerGone implements election.Voter.
func (v *voter) PeerGone(p *node.Peer) {
	v.step(func(now time.Time) { v.core.Lost(link{p, v.name}, now) })
}

// Close implements election.Voter.
func (v *voter) Close() {
	v.step(func(time.Time) {
		v.closed = true
		v.core.Leave()
		v.cancel()
		v.watch.Stop()
		directory.Of(v.node).Withdraw(v.entry)
		election.Of(v.node).Remove(v.name)
	})
}
