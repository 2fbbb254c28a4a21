package barrier

import (
	"context"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// Ping returns once the master has handled all that b has sent, or is gone.
// Unlike a Sync to Newest, it leaves b's version alone.
func Ping(ctx context.Context, b *Barrier) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.catchUp(ctx)
}

// Without runs f, whose new nodes are those of a program that does not import this package.
func Without(f func()) {
	node.Provide(wire.Barriers, nil)
	defer node.Provide(wire.Barriers, newService)
	f()
}

// SetStuckAfter shortens the wait before n logs a stuck round. It comes before n's first barrier.
func SetStuckAfter(n *co.Node, d time.Duration) { serviceOf(node.Of(n)).stuckAfter = d }
