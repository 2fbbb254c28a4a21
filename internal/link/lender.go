package link

import (
	"fmt"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
)

// maxLoans bounds the messages that a peer holds in this node's memory. More are copied to it.
const maxLoans = 256

// files is what a connection in shared memory has besides its bytes.
type files interface {
	CarriesFiles() bool
	SendFile(descriptor int) error
	TakeFile(wanted bool) (view []byte, err error)
}

// A lender shows the peer a large message where it is, so that one copy serves all peers on the host.
type lender struct {
	files   files
	answers chan bool // whether the peer has taken the latest loan

	mu     sync.Mutex
	number uint64 // of the latest
	open   bool   // that one is not yet answered
	loans  map[uint64]buffer.Slice
}

// lend reports whether the peer has taken m, and whether the lane goes on. It waits for the answer,
// so that a peer which has stopped shows as it does on a socket.
func (b *bulkLane) lend(m *bulkMessage) (taken, ok bool) {
	l := b.lender
	file, shared := m.body.File()
	kind, _ := wire.ParseHeader(m.head)
	head := m.head[wire.HeaderSize:]
	if !shared || len(head) > buffer.Headroom || l.count() >= maxLoans || l.files.SendFile(file.Descriptor) != nil {
		return false, true
	}
	fields := wire.Fields{}.Uint(l.add(m.body)).Uint(file.ID).Count(file.Offset).Count(len(m.body.Data)).Uint(uint64(kind))
	if !b.emit(wire.AppendFrame(nil, wire.KindLoan, fields, head), nil, 0) {
		return false, false
	}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case taken = <-l.answers:
			if b.idleTicks.Store(0); taken {
				b.link.sent.Add(uint64(len(m.body.Data)))
			}
			return taken, true
		case <-b.link.ended:
			return false, false
		case <-ticker.C:
			if err := b.idle(); err != nil {
				b.link.laneEnded <- writeError{err}
				return false, false
			}
		}
	}
}

func (l *lender) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.loans)
}

func (l *lender) add(body buffer.Slice) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.number++
	l.loans[l.number], l.open = body.Retain(), true
	return l.number
}

// onAnswer takes a KindLoanAnswer.
func (l *lender) onAnswer(data []byte) error {
	r := wire.Read(data)
	number, answer := r.Uint(), r.Uint()
	if l == nil || r.Err() != nil {
		return wire.ErrMalformed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	body, lent := l.loans[number]
	if l.loans == nil {
		return nil
	}
	if awaited := l.open && number == l.number; !lent || awaited == (answer == loanReturned) {
		return fmt.Errorf("%w: no such answer is due for loan %d", wire.ErrMalformed, number)
	}
	if answer != loanReturned {
		l.open = false
		l.answers <- answer == loanTaken
	}
	if answer != loanTaken {
		delete(l.loans, number)
		body.Release()
	}
	return nil
}

// close follows the link's end. The peer may yet read what it has not returned.
func (l *lender) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, body := range l.loans {
		body.Abandon()
	}
	l.loans = nil
}
