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
// A node that is lost and comes back is a new [Peer]. The replicas and barriers that were mapped through
// the old one end with it, unless they were mapped to follow their name.
package co
