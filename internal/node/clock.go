package node

import (
	"context"
	"sync"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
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

func (n *Node) readClocks() reading {
	now := time.Now()
	return reading{steady: now.Sub(n.started), wall: time.Duration(now.UnixNano())}
}

func (p *Peer) ping() {
	p.Urgent(wire.KindPing, make(wire.Fields, 0, 16).Int(int64(p.node.readClocks().steady)))
}

func (p *Peer) onPing(r *wire.Reader) {
	if sent := r.Int(); r.Err() == nil {
		now := p.node.readClocks()
		p.Urgent(wire.KindPong, make(wire.Fields, 0, 32).Int(sent).Int(int64(now.steady)).Int(int64(now.wall)))
	}
}

func (p *Peer) onPong(r *wire.Reader) {
	received := p.node.readClocks().steady
	sent, peer := time.Duration(r.Int()), reading{steady: time.Duration(r.Int()), wall: time.Duration(r.Int())}
	if r.Err() != nil || sent < 0 || sent > received {
		return
	}
	c := &p.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	c.filter.add(sent, peer, received)
	if c.pongs == firstExchanges {
		return
	}
	if c.pongs++; c.pongs == firstExchanges {
		close(c.known)
	} else {
		p.ping()
	}
}

// Clock returns how far the peer's wall clock is ahead of this node's, and the round trip
// that showed it. It waits only on a new link.
func (p *Peer) Clock(ctx context.Context) (offset, roundTrip time.Duration, err error) {
	if err := p.Err(); err != nil || p.loop != nil {
		return 0, 0, err
	}
	if !isClosed(p.clock.known) {
		p.node.Rest()
		select {
		case <-p.clock.known:
		case <-p.ended:
			return 0, 0, p.err
		case <-p.node.ctx.Done():
			return 0, 0, ErrClosed
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		}
	}
	p.clock.mu.Lock()
	defer p.clock.mu.Unlock()
	offset, roundTrip = p.clock.filter.estimate(p.node.readClocks())
	return offset, roundTrip, nil
}

// RoundTrip is Clock's, or zero on a link that is too new.
func (p *Peer) RoundTrip() time.Duration {
	if !isClosed(p.clock.known) {
		return 0
	}
	_, roundTrip, _ := p.Clock(context.Background())
	return roundTrip
}
