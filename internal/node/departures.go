package node

import (
	"slices"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
)

const maxDepartures = 32

// A Departure is that of a peer whose name no later one has had. Those of tools are left out.
type Departure struct {
	Name string
	Time time.Time
}

// Departures lists the latest, oldest first.
func (n *Node) Departures() []Departure {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.departures)
}

// noteDeparture takes each event. The caller holds n.mu.
func (n *Node) noteDeparture(e Event) {
	n.departures = slices.DeleteFunc(n.departures, func(d Departure) bool { return d.Name == e.Peer.Name() })
	if e.Gone && e.Peer.Hello().Labels[wire.ToolLabel] == "" {
		n.departures = append(n.departures[max(len(n.departures)+1-maxDepartures, 0):], Departure{e.Peer.Name(), time.Now()})
	}
}
