package poll

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/collage/collage/internal/wait"
)

// DefaultSpin is how long a waiter polls before it sleeps.
const DefaultSpin = 200 * time.Microsecond

// A Poller delivers the bytes of its sources to their receivers.
type Poller struct {
	// Spin is the polling budget of one Wait; negative for none. Set it before use.
	Spin time.Duration
	// Flush, if set, runs at the start of each Wait, when an answer can no longer wake the pump.
	Flush func()

	sockets  *epoll // nil on the portable path
	spinning atomic.Bool

	// These belong to whoever has set spinning.
	lastSpin time.Duration // when it ended
	streak   int           // of spins that each began right after the one before
	alone    int           // counts the yields in a row that found no other thread
}

// spinners counts polling goroutines in the process, which must leave the others a thread to run on.
var spinners atomic.Int32

// New returns a Poller without sources.
func New() (*Poller, error) {
	sockets, err := newEpoll()
	if err != nil {
		return nil, err
	}
	return &Poller{Spin: DefaultSpin, sockets: sockets}, nil
}

// A Source is a connection that a Poller reads.
type Source struct{ source }

type source interface {
	// Resume makes a paused source ask for Space again.
	Resume()
	// Remove stops reading and leaves the connection open. Once it returns,
	// the receiver gets no further call. A receiver must not call it.
	Remove()
}

// Add starts to read c. Nobody else may read it until the source is removed.
func (p *Poller) Add(c net.Conn, r Receiver) *Source {
	if s := p.sockets.add(c, r); s != nil {
		return &Source{s}
	}
	return &Source{feed(c, r)}
}

// Close stops the pump. Sources must have been removed, or their connections closed.
func (p *Poller) Close() error { return p.sockets.close() }

// Wait takes a signal from ready, a channel of capacity one, or returns ctx's error.
// While that is likely to be soon, it reads the sockets on the calling goroutine.
func (p *Poller) Wait(ctx context.Context, ready chan struct{}, pace *Pace) error {
	if p.Spin <= 0 || p.sockets.empty() {
		p.flush()
		return wait.For(ctx, ready)
	}
	begin := Now()
	end := begin
	spun := len(ready) == 0 && pace.worthwhile() && p.claim()
	if spun {
		end = p.spin(ready, begin)
	} else {
		p.flush()
		if len(ready) == 0 {
			p.Rest()
		}
	}
	slept := len(ready) == 0
	err := wait.For(ctx, ready)
	if slept {
		end = Now()
	}
	pace.record(spun, end-begin > patience*p.Spin)
	return err
}

// Rest is for a goroutine that is about to block outside Wait on something that a source delivers.
func (p *Poller) Rest() { p.sockets.stopLingering() }

func (p *Poller) flush() {
	if p.Flush != nil {
		p.Flush()
	}
}

func (p *Poller) claim() bool {
	if !p.spinning.CompareAndSwap(false, true) {
		return false
	}
	if n := spinners.Add(1); n > 1 && int(n) >= runtime.GOMAXPROCS(0) {
		p.unclaim()
		return false
	}
	return true
}

func (p *Poller) unclaim() {
	spinners.Add(-1)
	p.spinning.Store(false)
}

const (
	// A wait of this many budgets is a long one, which polling would not have shortened much.
	patience = 5
	// A turn of the loop that took longer than this gave its core to another thread.
	// That time was not spent polling, and is not charged to the budget.
	ownTurn = 4 * time.Microsecond
	// After so many turns in a row whose yield found nobody to give way to, the waiter has a core to itself.
	// It then watches memory between its yields, which takes about a third of such a turn.
	aloneAfter, aloneTurn = 32, 3 * time.Microsecond
	// A tracker that has had some of a round's entries watches for the next. A yield would cost a turn of all on its core.
	watchAfterArrival = 8 * time.Microsecond
	// A tight loop is this many waits, each this soon after the last.
	tightLoop = 32
	tightGap  = 100 * time.Microsecond
)

// spin returns when it has last read the clock.
func (p *Poller) spin(ready chan struct{}, begin time.Duration) time.Duration {
	defer p.unclaim()
	p.sockets.mute()
	p.flush()
	last, heard, yielded := begin, time.Duration(0), false
	for used := time.Duration(0); len(ready) == 0 && used < p.Spin && last-begin < patience*p.Spin; {
		// Once others have had the core, those who are still missing run on another one.
		watch := p.alone == aloneAfter || yielded && last-heard < watchAfterArrival
		arrived := p.sockets.try() || watch && p.sockets.look(ready) && p.sockets.try()
		if len(ready) > 0 {
			break
		}
		yields := !arrived && (!watch || p.alone == aloneAfter || !p.sockets.onlyMemory())
		if yields {
			yield()
		}
		now := Now()
		if yields && now-last < aloneTurn {
			p.alone = min(p.alone+1, aloneAfter)
		} else if yields {
			p.alone = 0
		}
		if yielded = yielded || yields; arrived && yielded {
			heard = now
		}
		used += min(now-last, ownTurn)
		last = now
	}
	if p.streak = min(p.streak+1, 4*tightLoop); begin-p.lastSpin > tightGap {
		p.streak = max(p.streak-tightLoop, 0) // one hiccup does not end it, as the wake-ups would cause more
	}
	p.lastSpin = last
	if p.streak >= tightLoop && len(ready) > 0 {
		p.sockets.linger(last)
	} else {
		p.sockets.unmute()
	}
	return last
}

// Pace is what one waiting place has learnt about its waits: it stops polling where they
// keep outlasting the budget, as at 60 Hz. The zero value is ready, and safe to share.
type Pace struct {
	misses atomic.Int32 // long waits that polled, less the short ones
	skip   atomic.Int32 // short waits to see before polling again
}

func (p *Pace) worthwhile() bool { return p.skip.Load() <= 0 }

func (p *Pace) record(spun, long bool) {
	const tolerated, most = 2, 8
	misses := p.misses.Load()
	switch {
	case spun && long:
		p.misses.Store(min(misses+1, most))
		if misses >= tolerated {
			p.skip.Store(1 << (misses - tolerated))
		}
	case spun && misses > 0:
		p.misses.Store(misses - 1)
	case !spun && !long && p.skip.Load() > 0:
		p.skip.Add(-1)
	}
}
