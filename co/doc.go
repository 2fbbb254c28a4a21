// Package co joins processes into a cluster of nodes that watch each other and exchange commands.
// Packages object and barrier build on its [Node].
//
// One process listens, and the others join it:
//
//	node, err := co.Start(ctx, co.Config{Listen: []string{"tcp://127.0.0.1:4242"}})
//	node, err := co.Start(ctx, co.Config{Join: []string{"tcp://127.0.0.1:4242"}})
//
// A call that can block takes a context and returns promptly when it ends.
// Close is safe to repeat, and wakes blocked calls with an error that matches [net.ErrClosed].
//
// Loss is final for a value: it ends the [Peer], and the replicas and barriers mapped through it.
// A node that comes back is a new Peer.
package co
