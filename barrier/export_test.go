package barrier

import "context"

// Ping returns once the master has handled all that b has sent, or is gone.
// Unlike a Sync to Newest, it leaves b's version alone.
func Ping(ctx context.Context, b *Barrier) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.catchUp(ctx)
}
