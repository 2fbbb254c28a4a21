package object

import (
	"context"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/replication"
)

// An Info describes a master.
type Info struct {
	Ref      Ref     // at the newest version
	Oldest   Version // that is kept
	Size     int64   // of a snapshot, roughly
	Epoch    uint64
	Replicas []ReplicaInfo
}

// A ReplicaInfo describes a replica as its master's node sees it.
type ReplicaInfo struct {
	Node    co.ID
	Name    string // the node's
	Version Version
	Lag     uint64 // versions behind the master
	Dropped bool   // it fell too far behind, and is sent nothing until it syncs to Newest
	Silent  bool   // its node did not answer in time, so Version is the last that was heard of
	Standby bool   // its Version is the newest that it has received
}

var listCommand = co.NewCommand[struct{}, []Info](replication.ListCommand)

// List describes the objects that are registered on n, by name and then by ID.
// It asks the replicas' nodes how far they are, which takes half a second if one is frozen.
func List(ctx context.Context, n *co.Node) ([]Info, error) {
	listed, err := replication.Of(node.Of(n)).List(ctx)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, len(listed))
	for i, l := range listed {
		infos[i] = Info{Ref: Ref{l.Ref.ID, l.Ref.Name, Version(l.Ref.Version)}, Oldest: Version(l.Oldest), Size: l.Size, Epoch: l.Epoch}
		for _, r := range l.Replicas {
			infos[i].Replicas = append(infos[i].Replicas, ReplicaInfo{r.Node, r.Name, Version(r.Version), r.Lag, r.Dropped, r.Silent, r.Standby})
		}
	}
	return infos, nil
}

// ListPeer is List for another node.
func ListPeer(ctx context.Context, p *co.Peer) ([]Info, error) {
	if p != nil && !node.PeerOf(p).Has(wire.Objects) {
		return nil, nil
	}
	return listCommand.Call(ctx, p, struct{}{})
}
