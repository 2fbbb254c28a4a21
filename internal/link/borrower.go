package link

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/shm"
)

// The answers to a loan. One that was taken is later returned.
const (
	loanRefused = iota
	loanTaken
	loanReturned
)

// A lender uses its memory again and again, and mapping it anew would cost a fault for every few pages.
const keptViews, viewTime = 8, 2 * time.Second

// A borrower reads large messages in the peer's memory.
type borrower struct {
	link  *Link
	files files

	mu    sync.Mutex
	held  int
	idle  []view // the oldest first
	timer *time.Timer
	over  bool
}

// A view is a mapping of one of the peer's files.
type view struct {
	id     uint64
	memory []byte
	since  time.Time
}

// receive delivers the message that a KindLoan stands for, unless it has to ask for a copy.
func (b *borrower) receive(data []byte) error {
	r := wire.Read(data)
	number, id, offset, size, kind := r.Uint(), r.Uint(), r.Below(math.MaxInt), r.Below(math.MaxInt), wire.Kind(r.Below(1<<16))
	head := r.Rest()
	if b == nil || r.Err() != nil || offset < len(head) {
		return fmt.Errorf("%w: a loan", wire.ErrMalformed)
	}
	if err := b.link.host.CheckLength(int64(size)); err != nil {
		return err
	}
	v, ok := b.viewOf(id)
	if !ok {
		b.answer(number, loanRefused)
		return nil
	}
	if offset > len(v.memory) || size > len(v.memory)-offset {
		b.put(v, nil)
		return fmt.Errorf("%w: a loan of %d bytes at %d, in memory of %d", wire.ErrMalformed, size, offset, len(v.memory))
	}
	start, page := offset-len(head), os.Getpagesize()
	copy(v.memory[start:], head)
	written := v.memory[start/page*page : offset]
	buf := buffer.Borrow(v.memory[start:offset+size], func() {
		b.put(v, written)
		go b.answer(number, loanReturned) // a Release may come under any lock
	})
	b.answer(number, loanTaken)
	b.link.received.Add(uint64(size))
	b.link.Deliver(Message{Kind: kind, Data: buf.B, Buf: buf})
	buf.Release()
	return nil
}

func (b *borrower) answer(number, answer uint64) {
	b.link.Urgent(wire.KindLoanAnswer, wire.Fields{}.Uint(number).Uint(answer))
}

// viewOf takes the file that came with a loan.
func (b *borrower) viewOf(id uint64) (v view, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.idle, func(v view) bool { return v.id == id })
	memory, _ := b.files.TakeFile(i < 0 && b.held < 2*maxLoans) // without it, the message comes as a copy
	if v = (view{id: id, memory: memory}); i >= 0 {
		v = b.idle[i]
		b.idle = slices.Delete(b.idle, i, i+1)
	}
	if v.memory != nil {
		b.held++
	}
	return v, v.memory != nil
}

// put takes back a view, of which some pages were written.
func (b *borrower) put(v view, written []byte) {
	clean := len(written) == 0 || shm.Forget(written) == nil
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held--; b.over || !clean {
		shm.Unmap(v.memory)
		return
	}
	v.since = time.Now()
	b.idle = append(b.idle, v)
	b.trim()
}

// trim is called with b.mu held.
func (b *borrower) trim() {
	for len(b.idle) > 0 && (b.over || len(b.idle) > keptViews || time.Since(b.idle[0].since) >= viewTime) {
		shm.Unmap(b.idle[0].memory)
		b.idle = slices.Delete(b.idle, 0, 1)
	}
	if b.timer == nil && len(b.idle) > 0 {
		b.timer = time.AfterFunc(viewTime, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.timer = nil
			b.trim()
		})
	}
}

// close leaves the messages that are still held as they are.
func (b *borrower) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.over = true
	b.trim()
}
