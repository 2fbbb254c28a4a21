package co

import (
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/condition"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/election"
	"github.com/collage/collage/internal/service/queue"
	"github.com/collage/collage/internal/service/replication"
)

// addServices lists all that a node runs. Each may use those before it.
func addServices(n *node.Node) {
	n.Serve(wire.Directory, directory.New(n))
	n.Serve(wire.Commands, command.New(n))
	n.Serve(wire.Objects, replication.New(n))
	n.Serve(wire.Barriers, barrier.New(n))
	n.Serve(wire.Queues, queue.New(n))
	n.Serve(wire.Elections, election.New())
	(*Node)(n.Handle()).serveStats()
	condition.Serve(n)
}
