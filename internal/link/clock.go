package link

import (
	"context"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wait"
)

const (
	// A new link makes this many exchanges in a row, as the first ones meet a peer that is still setting up.
	firstExchanges = 4
	// Every so many heartbeats, one is a ping.
	beatsPerPing = 2
)

// A peerClock is what a link's pings have found out.
type peerClock struct {
	known chan struct{} // closed after the first exchanges

	mu     sync.Mutex
	filter clockFilter
	pongs  int // up to firstExchanges
}

func (h *Host) readClocks() reading {
	now := time.Now()
	return reading{steady: now.Sub(h.started), wall: time.Duration(now.UnixNano())}
}

func (l *Link) ping() {
	l.Urgent(wire.KindPing, make(wire.Fields, 0, 16).Int(int64(l.host.readClocks().steady)))
}

func (l *Link) onPing(fields []byte) error {
	r := wire.Read(fields)
	if sent := r.Int(); r.Err() == nil {
		now := l.host.readClocks()
		l.Urgent(wire.KindPong, make(wire.Fields, 0, 32).Int(sent).Int(int64(now.steady)).Int(int64(now.wall)))
	}
	return r.Err()
}

func (l *Link) onPong(fields []byte) error {
	l.suspected.Store(false)
	r := wire.Read(fields)
	received := l.host.readClocks().steady
	sent, peer := time.Duration(r.Int()), reading{steady: time.Duration(r.Int()), wall: time.Duration(r.Int())}
	if r.Err() != nil || sent < 0 || sent > received {
		return r.Err()
	}
	c := &l.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	c.filter.add(sent, peer, received)
	if c.pongs == firstExchanges {
		return nil
	}
	if c.pongs++; c.pongs == firstExchanges {
		close(c.known)
	} else {
		l.ping()
	}
	return nil
}

// Clock returns how far the peer's wall clock is ahead of this node's, and the round trip
// that showed it. It waits only on a new link.
func (l *Link) Clock(ctx context.Context) (offset, roundTrip time.Duration, err error) {
	if err := l.Err(); err != nil || l.loop != nil {
		return 0, 0, err
	}
	if !wait.Closed(l.clock.known) {
		l.host.Rest()
		select {
		case <-l.clock.known:
		case <-l.ended:
			return 0, 0, l.err
		case <-l.host.ctx.Done():
			return 0, 0, fault.ErrClosed
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		}
	}
	l.clock.mu.Lock()
	defer l.clock.mu.Unlock()
	offset, roundTrip = l.clock.filter.estimate(l.host.readClocks())
	return offset, roundTrip, nil
}

// RoundTrip is Clock's, or zero on a link that is too new.
func (l *Link) RoundTrip() time.Duration {
	if !wait.Closed(l.clock.known) {
		return 0
	}
	_, roundTrip, _ := l.Clock(context.Background())
	return roundTrip
}
