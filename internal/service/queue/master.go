package queue

import (
	"context"
	"errors"
	"net"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/wait"
)

// A Master drives one queue's ledger. The service's lock guards it.
type Master struct {
	service *Service
	entry   directory.Entry
	sleeper node.BlockingSleeper

	end         error // why no call can succeed any more
	ledger      ledger
	admission   admission
	allDone     wait.Cond
	subscribers map[*node.Peer]*peerSubscribers
}

// NewMaster makes an empty queue. The name may be empty.
func (s *Service) NewMaster(name string, epoch uint64) (*Master, error) {
	dir := directory.Of(s.node)
	m := &Master{
		service: s, entry: dir.NewEntry(directory.Queue, name), sleeper: node.BlockingSleeper{Node: s.node},
		admission: admission{limit: s.node.Config().Limits.Backlog}, subscribers: map[*node.Peer]*peerSubscribers{},
	}
	m.entry.Epoch = epoch
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, node.ErrClosed
	}
	s.masters[m.entry.Handle] = m
	s.mu.Unlock()
	switch err := dir.Publish(m.entry, m, 0); {
	case errors.Is(err, fault.ErrSuperseded): // as it would be if the news came a moment later
		m.Superseded(err)
	case err != nil:
		m.Close()
		return nil, err
	}
	return m, nil
}

// Superseded implements directory.Owner.
func (m *Master) Superseded(err error) {
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	m.finish(err, attach.Lost(err))
}

// Entry is the queue's.
func (m *Master) Entry() directory.Entry { return m.entry }

// Fits returns ErrTooLarge if no item may have this size.
func (m *Master) Fits(size int) error { return m.service.node.Links().Fits(size) }

// Push takes over all the items, or on an error none.
func (m *Master) Push(ctx context.Context, items [][]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b := &batch{items: items}
	for _, data := range items {
		b.cost += cost(data)
	}
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	if m.end != nil {
		return m.end
	}
	if m.admission.fits(b, m.ledger.backlog) {
		m.ledger.push(items)
		return nil
	}
	m.admission.add(b)
	for !b.admitted {
		if m.end != nil {
			return m.end
		}
		if err := b.decided.Wait(ctx, &m.service.mu, m.sleeper); err != nil {
			m.admission.remove(b)
			return err
		}
	}
	return nil
}

// admit wakes those who wait for the backlog to shrink as far as it has.
func (m *Master) admit() {
	if m.ledger.backlog == 0 {
		m.allDone.Broadcast()
	}
	for b := m.admission.next(m.ledger.backlog); b != nil; b = m.admission.next(m.ledger.backlog) {
		m.admission.remove(b)
		m.ledger.push(b.items)
		b.admitted = true
		b.decided.Signal()
	}
}

// Wait returns once every item is done or cleared.
func (m *Master) Wait(ctx context.Context) error {
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	if m.ledger.backlog > 0 {
		if err := m.allDone.Wait(ctx, &m.service.mu, m.sleeper); err != nil {
			return err
		}
	}
	return m.end
}

// Clear drops the items that Len counts, and returns how many they were.
func (m *Master) Clear() int {
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	dropped := m.ledger.clear()
	m.admit()
	return dropped
}

// Len is the number of items that no consumer holds.
func (m *Master) Len() int {
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	return len(m.ledger.ready)
}

// Close drops the items, and tells the consumers.
func (m *Master) Close() {
	m.service.mu.Lock()
	defer m.service.mu.Unlock()
	m.finish(net.ErrClosed, attach.ErrMasterClosed)
}

func (m *Master) finish(cause, farewell error) {
	if m.end != nil {
		return
	}
	directory.Of(m.service.node).Withdraw(m.entry)
	delete(m.service.masters, m.entry.Handle)
	for _, peer := range m.subscribers {
		for sub := range peer.all {
			sub.remove()
			sendEnded(sub.address, farewell)
		}
	}
	for _, b := range m.admission.byCost {
		b.decided.Signal()
	}
	m.allDone.Broadcast()
	m.end, m.ledger, m.admission = cause, ledger{}, admission{}
}
