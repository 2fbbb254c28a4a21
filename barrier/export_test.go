package barrier

import (
	"context"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier"
)

// Ping returns once the master has handled all that b has sent, or is gone.
// Unlike a Sync to Newest, it leaves b's version alone.
func Ping(ctx context.Context, b *Barrier) { _ = b.participant.Ping(ctx) }

// SetStuckAfter shortens the wait before n logs a stuck round. It comes before n's first barrier.
func SetStuckAfter(n *co.Node, d time.Duration) { barrier.Of(node.Of(n)).StuckAfter = d }
