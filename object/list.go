package object

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
)

// An Info describes a master.
type Info struct {
	Ref      Ref     // at the newest version
	Oldest   Version // that is kept
	Size     int64   // of a snapshot, roughly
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
}

// lagPatience is how long a listing waits for a node to tell its replicas' versions.
const lagPatience = 500 * time.Millisecond

var (
	listCommand     = co.NewCommand[struct{}, []Info]("co:objects")
	versionsCommand = co.NewCommand[struct{}, map[uint64]Version]("co:replicas") // by subscription
)

// List describes the objects that are registered on n, by name and then by ID.
// It asks the replicas' nodes how far they are, which takes half a second if one is frozen.
func List(ctx context.Context, n *co.Node) ([]Info, error) {
	return serviceOf(node.Of(n)).list(ctx)
}

// ListPeer is List for another node. One whose program does not import this package has no objects.
func ListPeer(ctx context.Context, p *co.Peer) ([]Info, error) {
	if !node.PeerOf(p).Has(wire.Objects) {
		return nil, nil
	}
	return listCommand.Call(ctx, p, struct{}{})
}

// NodeStarted implements node.Starter.
func (s *service) NodeStarted() {
	n := (*co.Node)(s.node.Handle())
	listCommand.Handle(n, func(ctx context.Context, _ *co.Peer, _ struct{}) ([]Info, error) { return s.list(ctx) })
	versionsCommand.Handle(n, func(_ context.Context, from *co.Peer, _ struct{}) (map[uint64]Version, error) {
		versions := map[uint64]Version{}
		s.mu.Lock()
		defer s.mu.Unlock()
		if l := s.links[node.PeerOf(from)]; l != nil {
			for number, r := range l.replicas {
				versions[number] = r.Version()
			}
		}
		return versions, nil
	})
}

func (s *service) list(ctx context.Context) ([]Info, error) {
	s.mu.Lock()
	closed, masters := s.closed, slices.Collect(maps.Values(s.masters))
	var peers []*node.Peer
	for p, l := range s.links {
		if len(l.subscribers) > 0 {
			peers = append(peers, p)
		}
	}
	s.mu.Unlock()

	versions := replicaVersions(ctx, peers)
	if err := ctx.Err(); closed {
		return nil, fmt.Errorf("list objects: %w", node.ErrClosed)
	} else if err != nil {
		return nil, fmt.Errorf("list objects: %w", err)
	}
	infos := make([]Info, len(masters))
	for i, m := range masters {
		infos[i] = m.describe(versions)
	}
	slices.SortFunc(infos, func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Ref.Name, b.Ref.Name), slices.Compare(a.Ref.ID[:], b.Ref.ID[:]))
	})
	return infos, nil
}

// replicaVersions asks on demand, so that a Sync need not report to its master.
func replicaVersions(ctx context.Context, peers []*node.Peer) map[*node.Peer]map[uint64]Version {
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[*node.Peer]map[uint64]Version{}
	for _, p := range peers {
		calls.Go(func() {
			if versions, err := versionsCommand.Call(ctx, publicPeer(p), struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[p] = versions
			}
		})
	}
	calls.Wait()
	return answers
}

func (m *Master) describe(versions map[*node.Peer]map[uint64]Version) Info {
	if m.state.TryLock() {
		if m.history != nil {
			m.listedSize.Store(int64(m.history.head.size()))
		}
		m.state.Unlock()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	info := Info{Ref: m.Ref(), Oldest: Version(m.oldest.Load()), Size: m.listedSize.Load()}
	for _, a := range m.audience {
		told, answered := versions[a.peer]
		for _, sub := range a.subscribers {
			if !sub.served || sub.mode == modeOnce {
				continue
			}
			sub.synced = min(max(sub.synced, told[sub.number]), info.Ref.Version)
			info.Replicas = append(info.Replicas, ReplicaInfo{
				Node: a.peer.ID(), Name: a.peer.Name(), Version: sub.synced, Lag: uint64(info.Ref.Version - sub.synced),
				Dropped: !sub.live && sub.mode == modeFollow, Silent: !answered,
			})
		}
	}
	return info
}
