package replication

import (
	"context"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
	"github.com/collage/collage/internal/service/replication/core"
)

// These commands carry a Push.
const (
	PreloadCommand = "co:preload"
	PushCommand    = "co:push/" // and the topic
)

// A Push is a snapshot that nobody has asked for.
type Push struct {
	ID       uuid.UUID
	Name     string
	Version  core.Version
	Snapshot []byte
}

// ReadPush keeps a part of request.
func ReadPush(request []byte) (Push, error) {
	r := wire.Read(request)
	return Push{ID: r.ID(), Name: r.Text(), Version: core.Version(r.Uint()), Snapshot: r.Rest()}, r.Err()
}

// Push sends the newest version as the named command, and returns the failures by the peers' places in to.
func (m *Master) Push(ctx context.Context, name string, to []*node.Peer) (failed map[int]error, err error) {
	var suited []*node.Peer
	var places []int
	failed = map[int]error{}
	for i, p := range to {
		if failed[i] = m.suits(p); failed[i] == nil {
			suited, places = append(suited, p), append(places, i)
		}
	}
	v, snapshot, err := m.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	request := buffer.Copy(wire.Fields{}.ID(m.Entry.ID).Text(m.Entry.Name).Uint(uint64(v)))
	defer request.Release()
	_, _ = request.Write(snapshot.Data)
	snapshot.Release()
	for i, err := range command.Of(m.service.node).Send(ctx, name, request, suited) {
		failed[places[i]] = err
	}
	return failed, nil
}

func (s *Service) onPreload(_ context.Context, from *node.Peer, request buffer.Slice, _ *buffer.Buffer) error {
	defer request.Release()
	p, err := ReadPush(request.Data)
	if err == nil && len(p.Snapshot) > 0 && from.Err() == nil {
		s.cache.put(cached{p.ID, from, p.Version, buffer.Slice{Data: p.Snapshot, Buf: request.Buf}})
	}
	return err
}
