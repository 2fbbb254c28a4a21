package group

import (
	"context"
	"os"
	"time"

	"github.com/collage/collage/internal/transport/poll"
)

// Write sends the parts to all other members, without another Write's bytes between them.
// A later member starts at the first byte of some Write.
func (g *Group) Write(parts ...[]byte) (n int, err error) {
	defer func() { err = g.named("write", err) }()
	select {
	case g.turn <- struct{}{}:
	default:
		select {
		case g.turn <- struct{}{}:
		case <-g.closing:
			return 0, g.cause
		case <-g.deadline.passed():
			return 0, os.ErrDeadlineExceeded
		}
	}
	defer func() { <-g.turn }()

	g.mu.Lock()
	defer g.mu.Unlock()
	n, err = g.write(parts)
	// A Write that Close cut short stays open, so that the readers hear of it.
	if err == nil || g.cause == nil {
		g.member.EndWrite(poll.Now())
	}
	g.work(callerBatches)
	return n, err
}

func (g *Group) write(parts [][]byte) (n int, err error) {
	if err := g.writable(); err != nil {
		return 0, err
	}
	unsent := 0
	for _, p := range parts {
		for len(p) > 0 {
			if unsent >= chunk || g.member.Room() == 0 {
				g.work(callerBatches)
				unsent = 0
				if err := g.awaitRoom(); err != nil {
					return n, err
				}
			}
			k := g.member.Write(poll.Now(), p[:min(len(p), chunk)])
			p, n, unsent = p[k:], n+k, unsent+k
		}
	}
	return n, nil
}

func (g *Group) awaitRoom() error {
	if err := g.writable(); err != nil {
		return err
	}
	return g.wait(context.Background(), g.closing, &g.deadline, func() bool { return g.member.Room() > 0 })
}

func (g *Group) writable() error {
	if g.cause == nil && g.deadline.expired() {
		return os.ErrDeadlineExceeded
	}
	return g.cause
}

// SetWriteDeadline bounds Write, also one that is blocked. The bytes that it took are still sent.
func (g *Group) SetWriteDeadline(t time.Time) error {
	g.deadline.set(t)
	return nil
}

// Flush waits until each reader has acknowledged all that was written, or has left or been evicted.
func (g *Group) Flush(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cause != nil {
		return g.named("flush", g.cause)
	}
	return g.named("flush", g.flush(ctx, g.closing))
}

func (g *Group) flush(ctx context.Context, stop chan struct{}) error {
	mark := g.member.Flush(poll.Now())
	g.work(callerBatches)
	return g.wait(ctx, stop, nil, func() bool { return g.member.Flushed(mark) })
}
