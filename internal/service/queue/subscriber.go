package queue

import (
	"fmt"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
)

// A subscriber is a consumer as its master's node sees it, and its account's sink. The service's lock guards it.
type subscriber struct {
	master  *Master
	address attach.Address
	peer    *peerSubscribers
	account *account // nil once it is removed
	room    link.Room
}

// peerSubscribers is a queue's consumers on one node. They have one share of the link, however many they are.
type peerSubscribers struct {
	sender link.Sender
	all    map[*subscriber]struct{}
}

func (m *Master) subscribe(at attach.Address) {
	if m.ledger.accounts >= maxConsumers {
		sendEnded(at, fmt.Errorf("%w: a queue has at most %d consumers", fault.ErrOverloaded, maxConsumers))
		return
	}
	if m.subscribers[at.Peer] == nil {
		m.subscribers[at.Peer] = &peerSubscribers{sender: at.Peer.NewSender(), all: map[*subscriber]struct{}{}}
	}
	sub := &subscriber{master: m, address: at, peer: m.subscribers[at.Peer]}
	sub.account, sub.peer.all[sub] = m.ledger.join(sub), struct{}{}
	m.service.subscribers.Put(at, sub)
	at.Peer.Notify(kindJoined, begin(at))
}

// remove returns the account, which has yet to leave the ledger.
func (s *subscriber) remove() *account {
	s.master.service.subscribers.Delete(s.address)
	if delete(s.peer.all, s); len(s.peer.all) == 0 {
		delete(s.master.subscribers, s.address.Peer)
	}
	s.room.Release()
	a := s.account
	s.account = nil
	return a
}

func (s *subscriber) receive(kind wire.Kind, r *wire.Reader) {
	switch m := s.master; kind {
	case kindReport:
		if rep := readReport(r); r.Err() == nil {
			m.ledger.report(s.account, rep)
		}
	case kindDone:
		m.ledger.done(s.account, r.Uint())
		m.admit()
	case kindLeave:
		m.ledger.leave(s.remove())
	}
}

// RoomGranted implements link.Waker.
func (s *subscriber) RoomGranted() {
	s.master.service.mu.Lock()
	defer s.master.service.mu.Unlock()
	if s.account != nil {
		s.master.ledger.resume(s.account)
	}
}

func (s *subscriber) reserve(size int) bool {
	if s.address.Peer.Fits(size) != nil {
		size = 0 // it will be withheld
	}
	return s.peer.sender.Reserve(&s.room, size, s)
}

func (s *subscriber) release() { s.room.Release() }

func (s *subscriber) deliver(number uint64, j *job) {
	head := begin(s.address).Uint(number)
	if err := s.address.Peer.Fits(len(j.data)); err != nil {
		s.room.Send(kindWithheld, fault.Append(head, err), buffer.Slice{})
		return
	}
	s.room.Send(kindItem, head.Count(j.attempt), buffer.Slice{Data: j.data})
}

func (s *subscriber) recall(sent uint64) {
	s.address.Peer.Notify(kindRecall, begin(s.address).Uint(sent))
}

func (s *subscriber) empty(sent, ticket uint64) {
	s.address.Peer.Notify(kindEmpty, begin(s.address).Uint(sent).Uint(ticket))
}
