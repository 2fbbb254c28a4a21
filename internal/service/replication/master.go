package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/internal/wait"
)

var errStatic = errors.New("it was registered as Static")

// A Master drives the core of one object's master.
type Master struct {
	Entry   directory.Entry
	Mailbox Mailbox

	service  *Service
	settings core.Settings
	version  atomic.Uint64
	sleeper  node.Sleeper

	mu        sync.Mutex
	core      *core.Master // apart, as Go collects objects of up to 512 bytes much faster
	closed    bool
	successor error // says that it was superseded
	changed   wait.Cond
	value     wait.Mutex // lets one Commit or Sync at a time use the application's value
	copying   wait.Mutex // guards copies
	copies    copies
	size      int   // of a snapshot, when it was last measured
	growth    int64 // bytes that were committed since
	serving   bool  // a goroutine does the core's jobs
	ticker    *time.Timer
	timing    bool                        // its standbys
	narrowed  map[*core.Feed]buffer.Slice // the change that is being committed
	proposals proposals
}

// Register publishes an object whose first version is in head, which it takes over.
// One whose name has had a higher epoch is superseded at once, as it would be if the news came a moment later.
func (s *Service) Register(head Copy, name string, epoch uint64, settings core.Settings, as Identity) (*Master, error) {
	m, err := s.newMaster(head, core.MasterConfig{Settings: settings, Epoch: epoch, First: as.First})
	if err != nil {
		return nil, err
	}
	entry := directory.Of(s.node).NewEntry(directory.Object, name)
	entry.ID, entry.Epoch = cmp.Or(as.ID, entry.ID), epoch
	switch err := s.publish(m, entry); {
	case errors.Is(err, fault.ErrSuperseded):
		m.Superseded(err)
	case err != nil:
		m.copies.release()
		return nil, err
	}
	return m, nil
}

// newMaster takes head over.
func (s *Service) newMaster(head Copy, cfg core.MasterConfig) (m *Master, err error) {
	m = &Master{
		Mailbox: Mailbox{Node: s.node}, service: s, settings: cfg.Settings, sleeper: node.Sleeper{Node: s.node},
		copies: copies{head: head}, size: head.Size(),
	}
	cfg.Backlog = s.node.Config().Limits.Backlog
	m.core = core.NewMaster(cfg, sink{m})
	if cfg.Keep > 0 || cfg.KeepFrames > 0 {
		if m.copies.base, err = head.Clone(); err != nil {
			head.Release()
			return nil, err
		}
	}
	return m, nil
}

// publish leaves a master that it refuses unknown to all.
func (s *Service) publish(m *Master, entry directory.Entry) error {
	m.Entry, m.Mailbox.object = entry, entry.ID
	start := m.core.Newest()
	m.version.Store(uint64(m.core.Version(start)))
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return fault.ErrClosed
	}
	s.masters[entry.Handle] = m
	s.mu.Unlock()
	err := directory.Of(s.node).Publish(entry, m, uint64(start))
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.masters, entry.Handle)
	}
	return err
}

// Superseded implements directory.Owner.
func (m *Master) Superseded(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.successor = err
		m.core.Halt()
		m.withdraw()
		m.Mailbox.close() // a successor on this node has the same address
		m.service.node.Go(m.Close)
	}
}

// Settings are those that it was registered with, or has inherited.
func (m *Master) Settings() core.Settings { return m.settings }

// suits returns why a peer can't be sent the object.
func (m *Master) suits(p *node.Peer) error {
	if m.settings.Graph && !p.Supports(wire.FeatureGraphs) {
		return fmt.Errorf("%w: the object is a Graph, and %v runs an older release, which has none", fault.ErrType, p)
	}
	return nil
}

// Version is the newest.
func (m *Master) Version() core.Version { return core.Version(m.version.Load()) }

// Commit makes the next version from the change that diff appends, if it reports one. It returns once that
// is on its way to all replicas. If ctx ends before, the version stands, and goes out as room appears.
func (m *Master) Commit(ctx context.Context, frame uint64, diff func(out *buffer.Buffer) (bool, error)) (core.Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.value.Lock(ctx, &m.mu)
	if err == nil {
		defer m.value.Unlock()
		err = m.commit(ctx, frame, diff)
	}
	return m.Version(), err
}

// The methods below, up to Close, are called with m.mu held. Some let it go, to wait or to copy.

func (m *Master) commit(ctx context.Context, frame uint64, diff func(*buffer.Buffer) (bool, error)) error {
	if m.settings.Static {
		return errStatic
	}
	if err := m.lockCopies(ctx); err != nil {
		return err
	}
	change := buffer.Outgoing()
	defer change.Release()
	var changed bool
	var err error
	unlocked(&m.mu, func() { changed, err = diff(change) })
	if err == nil && !changed {
		err = m.expire(m.core.Expire(frame))
	}
	if err != nil || !changed {
		m.copying.Unlock()
		return err
	}
	for !m.core.CanCommit() {
		m.copying.Unlock() // so that replicas can map meanwhile
		if err = m.await(ctx, m.core.CanCommit); err == nil {
			err = m.lockCopies(ctx)
		}
		if err != nil {
			return err
		}
	}
	err = m.addVersion(change, frame)
	if m.copying.Unlock(); err == nil {
		if _ = m.await(ctx, m.core.Sent); m.core.Withheld() {
			err = m.successor
		}
	}
	return err
}

// addVersion is called with the copies locked, and nobody holding the version up.
func (m *Master) addVersion(change *buffer.Buffer, frame uint64) (err error) {
	head := m.copies.head
	m.copies.dropShared()
	if head.IsApplications() { // it may refuse the change, which must then not leave
		if unlocked(&m.mu, func() { err = head.Apply(change) }); errors.Is(err, ErrDamaged) {
			return m.abandon(err)
		} else if err != nil {
			return err
		}
	}
	m.narrowAhead(change)
	expired := m.core.Commit(change, frame)
	m.forgetNarrowed()
	m.version.Store(uint64(m.core.Newest()))
	m.growth += int64(change.Len())
	m.update()
	if !head.IsApplications() { // the change is on its way while the copy catches up
		unlocked(&m.mu, func() { err = head.Apply(change) })
	}
	if err != nil {
		return m.abandon(err)
	}
	return m.expire(expired)
}

// expire moves the copy of the oldest version on, and releases the changes.
func (m *Master) expire(changes []*buffer.Buffer) (err error) {
	if len(changes) > 0 {
		if unlocked(&m.mu, func() { err = m.copies.advanceBase(changes) }); err != nil {
			return m.abandon(err)
		}
	}
	return nil
}

// abandon closes an object that has no sound copy to serve. The copies are locked.
func (m *Master) abandon(cause error) error {
	m.withdraw()
	m.finish()
	return fmt.Errorf("the object is closed, as its own copy could not take the change: %w", cause)
}

func (m *Master) lockCopies(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := m.copying.Lock(ctx, &m.mu); err != nil {
		return err
	}
	if m.closed {
		m.copying.Unlock()
		return m.whyClosed()
	}
	return nil
}

func (m *Master) await(ctx context.Context, done func() bool) error {
	for !m.closed && !done() {
		if err := m.changed.Wait(ctx, &m.mu, &m.sleeper); err != nil {
			return err
		}
	}
	if m.closed {
		return m.whyClosed()
	}
	return nil
}

func (m *Master) whyClosed() error { return cmp.Or(m.successor, net.ErrClosed) }

// farewell is what replicas are told once it is closed.
func (m *Master) farewell() error {
	if m.successor != nil {
		return attach.Lost(m.successor)
	}
	return attach.ErrMasterClosed
}

// lockReleased is lockCopies for a snapshot, which must not be of a version that waits for a standby.
func (m *Master) lockReleased(ctx context.Context) error {
	err := m.lockCopies(ctx)
	if err == nil && m.core.Withheld() {
		if err = m.await(ctx, func() bool { return !m.core.Withheld() }); err != nil {
			m.copying.Unlock()
		}
	}
	return err
}

// update follows each call of the core, and starts whatever that has made possible.
func (m *Master) update() {
	m.changed.Broadcast()
	if m.core.HasJobs() && !m.serving {
		m.serving = true
		m.service.node.Go(m.serve)
	}
	if !m.timing && m.core.AwaitsStandby() { // it is left running, so that most commits touch no timer
		m.timing = true
		time.AfterFunc(core.StandbyTick, m.tickStandbys)
	}
	switch sent := m.core.Sent() || m.core.Withheld(); {
	case !sent && m.ticker == nil:
		m.ticker = time.AfterFunc(fanout.Gathering, m.tick)
	case sent && m.ticker != nil:
		m.ticker.Stop()
		m.ticker = nil
	}
	if m.core.Done() {
		m.service.mu.Lock()
		defer m.service.mu.Unlock()
		delete(m.service.masters, m.Entry.Handle)
	}
}

// withdraw refuses further calls, and wakes those that wait.
func (m *Master) withdraw() {
	m.closed = true
	directory.Of(m.service.node).Withdraw(m.Entry)
	m.dropProposals()
	m.changed.Broadcast()
}

// finish ends the subscriptions. The copies are locked.
func (m *Master) finish() {
	if m.copies.head != nil {
		m.copies.release()
		m.core.Close(m.farewell())
		m.update()
		m.Mailbox.close()
	}
}

// Close returns once nothing uses the application's value any more.
func (m *Master) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.withdraw()
	_ = m.value.Lock(context.Background(), &m.mu) // fails only with its context
	defer m.value.Unlock()
	_ = m.copying.Lock(context.Background(), &m.mu)
	defer m.copying.Unlock()
	m.finish()
}

// step runs f on the core, for an event that no call waits on.
func (m *Master) step(f func(*core.Master)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.core)
	m.update()
}

func (m *Master) tick() {
	m.step(func(c *core.Master) {
		m.ticker = nil
		c.Tick()
	})
}

func (m *Master) tickStandbys() {
	m.step(func(c *core.Master) {
		m.timing = false
		c.TickStandbys()
	})
}

func (m *Master) flush() { m.step((*core.Master).Flush) }

func (m *Master) receive(sub *subscriber, kind wire.Kind, r *wire.Reader) {
	m.step(func(c *core.Master) { c.Receive(&sub.Subscriber, kind, r) })
}

// Slots lists the nodes that have a replica in each slot.
func (m *Master) Slots() (map[uint64][]*node.Peer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, m.whyClosed()
	}
	slots := map[uint64][]*node.Peer{}
	for sub := range m.core.Subscribers() {
		if sub.Mapped() {
			slots[sub.Slot] = append(slots[sub.Slot], sub.Feed.Peer.(*node.Peer))
		}
	}
	return slots, nil
}

// unlocked runs f, which may take long, without mu. Its caller holds a wait.Mutex that covers what f uses.
func unlocked(mu *sync.Mutex, f func()) {
	mu.Unlock()
	defer mu.Lock()
	f()
}
