package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/replication/core"
)

// An Info is object.Info as it crosses a link.
type Info struct {
	Ref struct {
		ID      uuid.UUID
		Name    string
		Version core.Version
	}
	Oldest   core.Version
	Size     int64
	Epoch    uint64 `msgpack:",omitempty"`
	Replicas []ReplicaInfo
}

// A ReplicaInfo is object.ReplicaInfo as it crosses a link.
type ReplicaInfo struct {
	Node            uuid.UUID
	Name            string
	Version         core.Version
	Lag             uint64
	Dropped, Silent bool
	Standby         bool `msgpack:",omitempty"`
}

// lagPatience is how long a listing waits for a node to tell its replicas' versions.
const lagPatience = 500 * time.Millisecond

// versions are those of one node's replicas, by subscription.
type versions map[uint64]core.Version

// ListCommand is the name of the command that lists a node's objects.
const ListCommand = "co:objects"

var (
	listCommand     = command.NewTyped[struct{}, []Info](ListCommand)
	versionsCommand = command.NewTyped[struct{}, versions]("co:replicas")
)

func (s *Service) onList(ctx context.Context, _ *node.Peer, _ struct{}) ([]Info, error) {
	return s.List(ctx)
}

func (s *Service) onVersions(_ context.Context, from *node.Peer, _ struct{}) (versions, error) {
	reached := versions{}
	for number, r := range s.replicas.At(from) {
		r.mu.Lock()
		if !r.core.Restarted() {
			reached[number] = r.Version()
		}
		r.mu.Unlock()
	}
	return reached, nil
}

// List describes the node's masters, by name and then by ID.
func (s *Service) List(ctx context.Context) ([]Info, error) {
	s.mu.Lock()
	closed, masters, peers := s.closed, slices.Collect(maps.Values(s.masters)), s.subscribers.Peers()
	s.mu.Unlock()

	told := askVersions(ctx, peers)
	if err := ctx.Err(); closed {
		return nil, fmt.Errorf("list objects: %w", fault.ErrClosed)
	} else if err != nil {
		return nil, fmt.Errorf("list objects: %w", err)
	}
	infos := make([]Info, 0, len(masters))
	for _, m := range masters {
		if info, open := m.describe(told); open {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Ref.Name, b.Ref.Name), slices.Compare(a.Ref.ID[:], b.Ref.ID[:]))
	})
	return infos, nil
}

// askVersions asks on demand, so that a Sync need not report to its master.
func askVersions(ctx context.Context, peers []*node.Peer) map[*node.Peer]versions {
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	var mu sync.Mutex
	var calls sync.WaitGroup
	answers := map[*node.Peer]versions{}
	for _, p := range peers {
		calls.Go(func() {
			if reached, err := versionsCommand.Ask(ctx, p, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[p] = reached
			}
		})
	}
	calls.Wait()
	return answers
}

func (m *Master) describe(told map[*node.Peer]versions) (info Info, open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed && m.copying.TryLock() {
		m.measure()
		m.copying.Unlock()
	}
	newest := m.core.Newest()
	info.Ref.ID, info.Ref.Name, info.Ref.Version = m.Entry.ID, m.Entry.Name, m.core.Version(newest)
	info.Oldest, info.Size, info.Epoch = m.core.Version(m.core.Oldest()), int64(m.size), m.Entry.Epoch
	subscribers := slices.SortedFunc(m.core.Subscribers(), func(a, b *core.Subscriber) int {
		return cmp.Compare(a.Order(), b.Order())
	})
	for _, sub := range subscribers {
		if p := sub.Feed.Peer.(*node.Peer); sub.Mapped() {
			reached, answered := told[p]
			has := m.core.Reached(sub, reached[sub.Number])
			info.Replicas = append(info.Replicas, ReplicaInfo{
				Node: p.ID(), Name: p.Name(), Version: m.core.Version(has), Lag: uint64(newest - has),
				Dropped: sub.Dropped(), Silent: !answered, Standby: sub.IsStandby(),
			})
		}
	}
	return info, !m.closed
}
