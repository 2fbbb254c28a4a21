// Package link joins two nodes by a control connection for small messages and a bulk connection for
// large ones. It has the heartbeats, and the one way to send: reserve a Room, and send into it.
package link

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/transport/poll"
)

// Config holds for all links of a node.
type Config struct {
	Timeout time.Duration // the silence after which a peer is lost
	Spin    time.Duration // how long a waiter polls
	Message int64         // Limits.Message
	Queue   int64         // Limits.Queue
}

// A Host is what the links of one node share.
type Host struct {
	cfg         Config
	ctx         context.Context // ends when the node begins to close
	started     time.Time
	poller      *poll.Poller
	gathering   gathering
	threadsBack func()
}

// NewHost returns a host whose senders stop waiting when ctx ends.
func NewHost(ctx context.Context, cfg Config) (*Host, error) {
	poller, err := poll.New()
	if err != nil {
		return nil, err
	}
	h := &Host{cfg: cfg, ctx: ctx, started: time.Now(), poller: poller}
	poller.Spin, poller.Flush = cfg.Spin, h.gathering.flush
	if h.threadsBack = func() {}; cfg.Spin >= 0 {
		h.threadsBack = poll.AddThreads()
	}
	return h, nil
}

// Wait takes a signal from ready, a channel of capacity one. It first sends what was gathered,
// and reads the links on this goroutine while the signal is likely to come soon.
func (h *Host) Wait(ctx context.Context, ready chan struct{}, pace *poll.Pace) error {
	return h.poller.Wait(ctx, ready, pace)
}

// Rest is for a goroutine that is about to block on the network outside Wait.
func (h *Host) Rest() {
	h.gathering.flush()
	h.poller.Rest()
}

// Close follows the end of all links.
func (h *Host) Close() error {
	h.threadsBack()
	return h.poller.Close()
}

// Fits returns ErrTooLarge if the node's Limits.Message is less than size.
func (h *Host) Fits(size int) error {
	if int64(size) > h.cfg.Message {
		return fmt.Errorf("%w: %d bytes, and Limits.Message is %d", fault.ErrTooLarge, size, h.cfg.Message)
	}
	return nil
}

// CheckLength refuses a peer's frame that is beyond Limits.Message, or beyond an int.
func (h *Host) CheckLength(size int64) error {
	const fields = 64 << 10 // what a frame may hold besides its body
	if limit := min(h.cfg.Message, math.MaxInt-2*fields); size-fields > limit {
		return fmt.Errorf("it sent a message of %d bytes, and Limits.Message is %d", size, limit)
	}
	return nil
}
