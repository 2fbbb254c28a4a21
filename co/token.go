package co

import (
	"context"
	"fmt"
	"sync"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
)

// A Token is the turn to send to a node. Each node has one, and lends it to one holder at a time.
// It is an agreement among senders: one that does not ask for it is not held up.
type Token struct{ release func() }

// AcquireToken waits for the peer's token, which is given in the order that it was asked for.
// A call that fails has left the line, and holds nothing. A holder that asks again waits for itself.
// Past 1,024 places in the line for one node, the peer answers ErrOverloaded.
func (p *Peer) AcquireToken(ctx context.Context) (*Token, error) {
	release, err := command.Of(node.PeerOf(p).Node()).Acquire(ctx, node.PeerOf(p))
	if err != nil {
		return nil, fmt.Errorf("acquire the send token of %v: %w", node.PeerOf(p), err)
	}
	return &Token{sync.OnceFunc(release)}, nil
}

// Release returns at once. The token passes on when all that this node has sent to the peer so far
// has arrived there. So it does when the link ends. Release is safe to repeat, and on a nil Token.
func (t *Token) Release() {
	if t != nil && t.release != nil {
		t.release()
	}
}
