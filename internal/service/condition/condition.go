// Package condition tells a monitor what a node misses: peers, masters and its group's listeners.
package condition

import (
	"context"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/directory"
)

// A Condition is a node's at one moment.
type Condition struct {
	Gone    []Gone              // peers, the latest last
	Wanted  []string            // names for whose masters it has waited a while
	Unicast map[string][]string // by group, the peers that list it and have not heard it for a while
}

// Gone is a peer that has left or was lost, and whose name no later peer has had.
type Gone struct {
	Name string
	Ago  time.Duration
}

const (
	wantedAfter = time.Second // longer than a failover
	maxWanted   = 16
)

var ask = command.NewTyped[struct{}, Condition]("co:condition")

// Serve makes n answer Of.
func Serve(n *node.Node) {
	command.Of(n).Handle(ask.Name, ask.Handler(func(context.Context, *node.Peer, struct{}) (Condition, error) { return own(n), nil }))
}

// Of asks a peer, which may be the node itself. That of the first release is empty.
func Of(ctx context.Context, p *node.Peer) (Condition, error) {
	if !p.Supports(wire.FeatureCondition) {
		return Condition{}, nil
	}
	return ask.Ask(ctx, p, struct{}{})
}

func own(n *node.Node) Condition {
	c := Condition{Wanted: directory.Of(n).Wanted(wantedAfter, maxWanted), Unicast: map[string][]string{}}
	for _, d := range n.Departures() {
		c.Gone = append(c.Gone, Gone{d.Name, time.Since(d.Time)})
	}
	for _, g := range n.Fanout().Stats() {
		c.Unicast[g.Address] = g.Unheard
	}
	return c
}
