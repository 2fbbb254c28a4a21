package co

import (
	"context"
	"fmt"
	"time"

	"github.com/collage/collage/internal/node"
)

// A Clock compares a peer's wall clock with this node's.
type Clock struct {
	// Offset is how far the peer's clock is ahead. It is right to half of RoundTrip,
	// plus what the clocks have drifted in the last 16 heartbeats.
	Offset time.Duration
	// RoundTrip is the link's delay there and back, with as little queueing as was seen of late.
	RoundTrip time.Duration
}

// Now is the time on the peer's clock. Nodes that all take it from one peer share one time.
func (c Clock) Now() time.Time { return time.Now().Round(0).Add(c.Offset) }

// Clock returns the present estimate of the peer's clock. On a new link it waits for four round
// trips. After that it neither waits nor sends, so ask again for each frame: a step of this
// node's wall clock shows at once, and one of the peer's within two heartbeats.
func (p *Peer) Clock(ctx context.Context) (Clock, error) {
	offset, roundTrip, err := node.PeerOf(p).Clock(ctx)
	if err != nil {
		return Clock{}, fmt.Errorf("clock of %v: %w", node.PeerOf(p), err)
	}
	return Clock{Offset: offset, RoundTrip: roundTrip}, nil
}
