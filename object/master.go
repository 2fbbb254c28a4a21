package object

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/transport/poll"
)

// A Master is the one instance of an object that makes versions.
type Master struct {
	service *service
	entry   directory.Entry
	source
	static  bool
	box     mailbox
	version atomic.Uint64
	turn    turn
	ready   chan struct{} // wakes a Commit that waits for a replica
	pace    poll.Pace

	oldest     atomic.Uint64 // these two are for listings, which must not wait for state
	listedSize atomic.Int64

	state    sync.Mutex // may be held for as long as a copy of the value takes
	history  *history
	size     int // the last snapshot's, plus the changes since
	snapshot sharedSnapshot

	mu        sync.Mutex
	closed    bool
	audience  []*audience
	future    []*subscriber // waiting for a version that is not made yet
	interrupt context.CancelFunc
	proposals proposals
}

// Register makes value, a pointer, an object at version First. It refuses a value that holds
// a channel, a function or a cycle, and names the field.
func Register(n *co.Node, value any, opts ...RegisterOption) (*Master, error) {
	cfg, err := configure[registerFunc](opts)
	if err == nil {
		var m *Master
		if m, err = serviceOf(node.Of(n)).register(value, cfg); err == nil {
			return m, nil
		}
	}
	if cfg.name == "" {
		return nil, fmt.Errorf("register %T: %w", value, err)
	}
	return nil, fmt.Errorf("register %q: %w", cfg.name, err)
}

func (s *service) register(value any, cfg registerConfig) (*Master, error) {
	plan, ptr, err := codec.Of(value)
	if err != nil {
		return nil, err
	}
	h, err := newHistory(value, cfg)
	if err != nil {
		return nil, err
	}
	dir := directory.Of(s.node)
	m := &Master{
		service: s,
		entry:   dir.NewEntry(directory.Object, cfg.name),
		source:  source{plan, ptr},
		static:  cfg.static,
		box:     mailbox{node: s.node, slot: masterSlot},
		turn:    newTurn(),
		ready:   make(chan struct{}, 1),
		history: h,
		size:    h.head.size(),
	}
	m.version.Store(uint64(First))
	m.oldest.Store(uint64(First))
	m.listedSize.Store(int64(m.size))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, node.ErrClosed
	}
	if err := dir.Publish(m.entry); err != nil {
		return nil, err
	}
	s.masters[m.entry.Handle] = m
	return m, nil
}

// Version is the newest.
func (m *Master) Version() Version { return Version(m.version.Load()) }

// Ref names the object at its newest version.
func (m *Master) Ref() Ref { return Ref{ID: m.entry.ID, Name: m.entry.Name, Version: m.Version()} }

// Commit makes the value's present state the next version, and sends the difference to the replicas.
// Without a change, or with an error, it makes no version and returns the current one.
//
// It waits for a replica that was mapped with [MaxVersions], and for a peer whose queue
// is full for as long as that peer keeps reading.
func (m *Master) Commit(ctx context.Context, opts ...CommitOption) (Version, error) {
	cfg, err := configure[commitFunc](opts)
	if err == nil {
		err = m.turn.take(ctx)
	}
	if err == nil {
		err = m.commit(ctx, cfg)
		defer m.turn.give()
	}
	if err != nil {
		err = fmt.Errorf("commit %v: %w", m.entry, err)
	}
	return m.Version(), err
}

func (m *Master) commit(ctx context.Context, cfg commitConfig) error {
	if m.static {
		return errStatic
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	change := buffer.Get(0)
	defer change.Release()

	m.state.Lock()
	defer m.state.Unlock()
	if m.history == nil {
		return net.ErrClosed
	}
	changed, err := m.history.head.diff(change, cfg.only)
	if err != nil {
		return err
	}
	if !changed {
		return m.record(m.history.reach(cfg.frame))
	}
	if err := m.service.node.Links().Fits(change.Len()); err != nil {
		return err
	}
	if err := m.publish(ctx, change); err != nil {
		return err
	}
	// The difference is on its way while the master's own copy catches up.
	m.size += change.Len()
	m.snapshot.drop()
	if err := m.record(m.history.add(change, cfg.frame)); err != nil {
		return err
	}
	m.serveFuture()
	return nil
}

// record follows a change to the history, whose failure leaves no sound copy to serve.
func (m *Master) record(err error) error {
	if err != nil {
		m.closeLocked()
		return fmt.Errorf("the object is closed, as its own copy could not take the change: %w", err)
	}
	m.oldest.Store(uint64(m.history.oldest()))
	return nil
}

// publish waits until nobody holds the next version up, and posts it. The caller holds m.state,
// which is let go during a wait, so that replicas can map meanwhile.
func (m *Master) publish(ctx context.Context, change *buffer.Buffer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var roomy []*audience // waited for once already; other senders must not starve this one
	for {
		if m.closed {
			return net.ErrClosed
		}
		behind, full := m.obstacles(change.Len(), roomy)
		if !behind && full == nil {
			break
		}
		err := m.unlocked(ctx, func(ctx context.Context) error {
			if behind {
				return m.service.node.Wait(ctx, m.ready, &m.pace)
			}
			return full.peer.RoomOrStall(ctx, change.Len())
		})
		switch {
		case m.closed || errors.Is(err, node.ErrClosed):
			return net.ErrClosed
		case ctx.Err() != nil:
			return ctx.Err()
		case behind:
		case err != nil:
			m.cutOff(full, m.Version(), fmt.Errorf("%w: this node stopped reading while the master's queue was full", ErrGone))
		default:
			roomy = append(roomy, full)
		}
	}
	m.version.Add(1)
	m.spread(change)
	return nil
}

// unlocked runs a wait that Close can end, without the master's locks.
func (m *Master) unlocked(ctx context.Context, wait func(context.Context) error) error {
	ctx, m.interrupt = context.WithCancel(ctx)
	defer m.interrupt()
	m.mu.Unlock()
	m.state.Unlock()
	defer m.mu.Lock()
	defer m.state.Lock()
	return wait(ctx)
}

// Close ends the object and frees its name. Replicas get every version that was committed,
// and then ErrMasterGone.
func (m *Master) Close() error {
	m.state.Lock()
	defer m.state.Unlock()
	m.closeLocked()
	return nil
}

func (m *Master) closeLocked() {
	if m.history == nil {
		return
	}
	m.history.release()
	m.history = nil
	m.snapshot.drop()
	directory.Of(m.service.node).Withdraw(m.entry)
	defer m.box.close()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.proposals.drop()
	m.showProposals()
	if m.interrupt != nil {
		m.interrupt()
	}
	for len(m.audience) > 0 {
		m.dismiss(m.audience[0].subscribers[0], errMasterClosed)
	}
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	delete(m.service.masters, m.entry.Handle)
}

var (
	errMasterClosed = fmt.Errorf("%w: it was closed", ErrMasterGone)
	errStatic       = errors.New("it was registered as Static")
)
