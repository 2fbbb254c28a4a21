package replication

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/internal/wait"
)

// A Target is the value that a replica fills. Its methods are called on the goroutine of a Map or Sync.
type Target interface {
	// Begin starts a Sync.
	Begin()
	// Apply moves the value on by a step, or leaves it as it is. It keeps no part of the step.
	Apply(s core.Step) error
	// Selection lists the only members that the value wants, or is nil for all of it.
	Selection() []string
	// Outgrown reports whether a subscription for selected no longer fills the value.
	Outgrown(selected []string) bool
}

// A Replica drives the core of one replica.
type Replica struct {
	Mailbox Mailbox

	service *Service
	target  Target
	version atomic.Uint64
	sleeper node.Sleeper

	mu       sync.Mutex
	core     *core.Replica
	master   attach.Attachment
	selected []string
	onFeed   feedPlace
	value    wait.Mutex // lets one Map, Sync or Commit at a time use the target
	arrival  wait.Cond
	news     chan struct{} // made by the first call of Changed
	proposal *outgoing     // the last one, until its outcome has been seen
	search   *search       // nil unless it follows
	mirror   *mirror       // nil unless it is a standby
}

// NewReplica returns one that has yet to subscribe. A standby's target is an Heir.
func (s *Service) NewReplica(target Target, mode core.Mode, maxVersions uint64, role directory.Role) *Replica {
	r := &Replica{
		Mailbox: Mailbox{Node: s.node}, service: s, target: target, sleeper: node.Sleeper{Node: s.node}, master: attach.Attachment{Role: role},
		core: core.NewReplica(core.ReplicaConfig{
			Mode: mode, MaxVersions: maxVersions, Backlog: s.node.Config().Limits.Backlog,
			Follow: role != directory.Plain, Standby: role == directory.Standby,
		}),
	}
	if role != directory.Plain {
		r.search = new(search)
	}
	if role == directory.Standby {
		r.mirror = &mirror{heir: target.(Heir)}
	}
	return r
}

// Version is the one that the value holds.
func (r *Replica) Version() core.Version { return core.Version(r.version.Load()) }

// Master returns the present one, and why the replica can't talk to it.
func (r *Replica) Master() (directory.Found, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.found(), r.usable()
}

// Held returns the object that the value holds a version of, and that version.
func (r *Replica) Held() (directory.Entry, core.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held(), r.core.Version()
}

func (r *Replica) held() directory.Entry {
	entry := r.master.Entry
	if r.core.Restarted() && r.core.Version() != 0 {
		entry.ID = r.core.Origin().Object
	}
	return entry
}

func (r *Replica) found() directory.Found {
	return directory.Found{Entry: r.master.Entry, Peer: r.master.Peer}
}

func (r *Replica) usable() error {
	if r.core.Closed() {
		return net.ErrClosed
	}
	if r.search != nil && r.search.failure != nil {
		return r.search.failure
	}
	return r.core.MasterGone()
}

// Subscribe asks a master for version v. With held, the value has that version already. Fill completes it.
func (r *Replica) Subscribe(ctx context.Context, to directory.Found, v core.Version, held bool) error {
	if err := to.Peer.Throttle(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if held {
		r.core.Offer(core.Step{Version: v})
	} else if r.target.Selection() == nil {
		r.core.Offer(r.service.cache.get(to.ID))
	}
	return r.subscribe(to, v, held)
}

// subscribe is called with r.mu held.
func (r *Replica) subscribe(to directory.Found, v core.Version, held bool) error {
	if r.mirror == nil { // a standby needs the whole value
		r.selected = r.target.Selection()
	}
	request, err := r.bind(to, v)
	if err == nil {
		request.Unnumbered = held && to.Peer.Supports(wire.FeatureGraphs)
		r.core.Subscribe(to.Peer, request)
	}
	return err
}

// bind attaches the replica to a master, and returns the request for it.
func (r *Replica) bind(to directory.Found, v core.Version) (core.Request, error) {
	s, ranks := r.service, to.Peer.Supports(wire.FeatureFailover)
	if r.mirror != nil && !ranks {
		return core.Request{}, errOldMaster
	}
	if err := s.replicas.Bind(&r.master, r, to); err != nil {
		return core.Request{}, err
	}
	if r.search != nil {
		r.search.failure = nil
	}
	request := core.Request{Number: r.master.Number, Handle: to.Handle, Version: v, Feed: to.Handle, Object: to.ID}
	request.Ranked = ranks && (to.Epoch > 0 || r.core.Follows())
	const ownFeed = 1 << 48 // keeps these apart from the feeds that are numbered by handle
	// A list that would not fit a message is left out, and the value passes over what it does not want.
	if r.selected != nil && len(wire.Fields{}.Texts(r.selected)) < core.MaxSelection {
		request.Selection, request.Feed = r.selected, ownFeed|request.Number
	} else if r.mirror != nil {
		request.Feed = ownFeed | request.Number
	}
	s.mu.Lock()
	if s.leaveFeed(r); r.core.Mode() == core.Stream {
		s.joinFeed(r, attach.Address{Peer: to.Peer, Number: request.Feed})
	}
	moves := r.Mailbox.object != to.ID && r.core.Mode() != core.Once
	if request.Slot = r.Mailbox.slot; moves {
		s.freeSlot(r)
		request.Slot = s.slots.take(to.ID)
	}
	s.mu.Unlock()
	if moves {
		r.Mailbox.move(to.ID, request.Slot)
	}
	return request, nil
}

func (s *Service) freeSlot(r *Replica) {
	if r.Mailbox.slot != MasterSlot {
		s.slots.free(r.Mailbox.object, r.Mailbox.slot)
	}
}

// Fill waits for the snapshot that Subscribe has asked for, and applies it.
func (r *Replica) Fill(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.value.Lock(ctx, &r.mu); err != nil {
		return err
	}
	defer r.value.Unlock()
	defer r.keepFollowing() // the master may have gone since its snapshot came
	return r.pursue(ctx, core.Mapping(), false)
}

// Sync moves the value to version v, and returns the version that it then holds.
func (r *Replica) Sync(ctx context.Context, v core.Version) (core.Version, error) {
	return r.sync(ctx, v, false, func() core.Goal { return r.core.Syncing(v) })
}

func (r *Replica) sync(ctx context.Context, v core.Version, more bool, goal func() core.Goal) (core.Version, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.value.Lock(ctx, &r.mu)
	if err == nil {
		defer r.value.Unlock()
		if !more {
			r.target.Begin()
		}
		if master := r.master.Peer; v == core.Newest { // each asks the master, also one whose context has ended
			unlocked(&r.mu, func() { err = master.Throttle(ctx) })
		}
	}
	if err == nil {
		r.settle()
		err = r.pursue(ctx, goal(), (v == core.Newest || r.core.Mode() == core.Latest) && r.mirror == nil)
		r.showNews()
	}
	return r.core.Version(), err
}

// settle lets a local master's commits arrive before the call that follows them.
func (r *Replica) settle() {
	if self := r.service.node.Self(); r.master.Peer == self {
		unlocked(&r.mu, self.Settle)
	}
}

// pursue does what the core says until g is reached. With reselect, it heeds a change of the selection.
func (r *Replica) pursue(ctx context.Context, g core.Goal, reselect bool) error {
	for g.Outgrown = reselect && r.target.Outgrown(r.selected); ; {
		action, step, err := r.core.Next(&g)
		switch action {
		case core.Return:
			return err
		case core.Wait:
			err = r.arrival.Wait(ctx, &r.mu, &r.sleeper)
		case core.Subscribe:
			if err = r.subscribe(r.found(), core.Head, false); attach.IsGone(err) {
				if r.core.Lost(err); r.core.Follows() {
					err = nil
					r.keepFollowing()
				}
			}
		case core.Apply:
			var failure error
			unlocked(&r.mu, func() { failure = fault.Flatten(r.apply(step)) })
			step.Data.Release()
			r.core.Applied(&g, step, failure)
			r.version.Store(uint64(r.core.Version()))
			g.Outgrown = g.Outgrown && r.target.Outgrown(r.selected)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Replica) apply(step core.Step) error {
	err := r.target.Apply(step)
	if err == nil && r.mirror != nil {
		// Only Map reports a value that can't be promoted. Later it has taken the step, and Promote says why.
		if unfit := r.mirror.apply(r.service, step); r.Version() == 0 {
			err = unfit
		}
	}
	return err
}

// Changed is ready when Sync has something to apply or to report.
func (r *Replica) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settle()
	if r.news == nil {
		if r.news = make(chan struct{}, 1); r.core.Closed() {
			close(r.news)
		}
	}
	r.showNews()
	return r.news
}

func (r *Replica) showNews() {
	if r.news != nil && !r.core.Closed() {
		wait.Show(r.news, r.core.HasNews())
	}
}

// wake follows each message, with r.mu held.
func (r *Replica) wake() {
	r.arrival.Broadcast()
	r.showNews()
	r.keepFollowing()
}

func (r *Replica) receive(subscription uint64, fields *wire.Reader, m link.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if subscription != r.master.Number {
		return
	}
	defer r.wake()
	if m.Kind != core.KindSnapshot && m.Kind != core.KindRankedSnapshot {
		r.core.Receive(m.Kind, fields)
		return
	}
	v := core.Version(fields.Uint())
	var origin *core.Origin
	if m.Kind == core.KindRankedSnapshot {
		origin = core.ReadOrigin(fields)
	}
	data := m.Keep(fields.Rest())
	defer data.Release()
	// Other threads of this process may map it next. A small one costs no more to send again.
	shareable := len(data.Data) > link.Small && r.selected == nil && r.core.Mode() != core.Latest && r.master.Peer != r.service.node.Self()
	if fields.Err() == nil && r.core.Snapshot(v, origin, data) && shareable {
		r.service.cache.put(cached{r.master.Entry.ID, r.master.Peer, r.core.VersionAt(v), data})
	}
}

// MasterLost implements attach.Client.
func (r *Replica) MasterLost(subscription uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if subscription == r.master.Number {
		r.core.Lost(err)
		r.wake()
	}
}

// Close returns once nothing uses the target any more.
func (r *Replica) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	_ = r.value.Lock(context.Background(), &r.mu) // fails only with its context
	if r.mirror != nil {
		r.mirror.release()
	}
	r.value.Unlock()
}

func (r *Replica) close() {
	if !r.core.Closed() {
		r.core.Close()
		r.detach()
		if r.arrival.Broadcast(); r.news != nil {
			close(r.news)
		}
	}
}

func (r *Replica) detach() {
	if r.search != nil {
		r.search.Stop()
	}
	s := r.service
	s.replicas.Unbind(&r.master)
	if r.Mailbox.close(); r.proposal != nil {
		r.proposal.cancel()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveFeed(r)
	s.freeSlot(r)
}
