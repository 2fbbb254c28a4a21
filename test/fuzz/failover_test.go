package fuzz

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/object"
)

// A follower dials the addresses that a peer names at any time, so here no message that has any is sent.
var failover = setup{
	features: 1<<wire.Elections | wire.FeatureFailover | wire.FeatureResubscribe,
	entangle: (*world).standBy, first: syncStandby, count: actions - syncStandby,
	skips: func(kind wire.Kind, payload []byte) bool {
		return slices.Contains([]wire.Kind{0x000B, 0x0102, 0x0105, 0x0107, 0x040F}, kind) || supersedes(kind, payload)
	},
}

// standBy makes the node a standby, a tile and a fellow voter of the fake.
func (w *world) standBy(f *fake) [actions]action {
	t, ctx := w.t, w.ctx
	w.peer(f)
	f.hosting.Store(true)
	var kept, shown scene
	standby := got(object.Map(ctx, w.node, object.Named("far object"), &kept, object.Standby()))(t) // subscription 1
	tile := got(object.Map(ctx, w.node, object.Named("far object"), &shown, object.Follow()))(t)    // 2
	heir := got(barrier.Map(ctx, w.node, object.Named("far barrier"), barrier.Standby()))(t)        // participant 2
	member := got(barrier.Map(ctx, w.node, object.Named("far barrier"), barrier.Follow()))(t)       // 3
	f.hosting.Store(false)
	election := got(elect.Join(ctx, w.node, "e", "fake", "node"))(t)

	// A follower's calls outlive the fake, so each has a limit.
	briefly := func(do func(context.Context) error) action {
		return action{0, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
			defer cancel()
			return do(ctx)
		}}
	}
	return [actions]action{
		syncStandby: {0, func(ctx context.Context) error { return errorOf(standby.Sync(ctx, object.Head)) }},
		promoteObject: {0, func(ctx context.Context) error {
			master, err := standby.Promote(ctx, 9)
			if err == nil {
				kept.Frame++
				_ = briefly(func(ctx context.Context) error { return errorOf(master.Commit(ctx)) }).do(ctx)
			}
			return err
		}},
		promoteBarrier: {0, func(ctx context.Context) error { return heir.Promote(ctx, 9) }},
		swapFrame: briefly(func(ctx context.Context) error {
			frames := barrier.NewFrameLock(member, tile)
			for frames.Next(ctx) {
				frames.Swap(ctx)
			}
			return frames.Err()
		}),
		lead: briefly(func(ctx context.Context) error { return errorOf(election.Lead(ctx)) }),
	}
}

func round(version, number int) []byte {
	return fields(version, number, int64(1), 2, 0, 0, uuid.Nil, 0, 0)
}

// vote is what the fake says as the leader of a group.
func vote(to uint64, m *pb.Message) []byte {
	const id = 64 + 1
	var part []byte
	if m != nil {
		m.From, m.To, m.Term = new(uint64(id)), &to, new(uint64(2))
		part, _ = proto.Marshal(m)
	}
	return say(0x0601, "e", 0, id, id, id, 1, 2, 2, 0, 5, 5, 2, "fake", "node", int64(time.Minute), int64(1), int64(1), 0, string(part))
}

var failoverSeeds = []seed{
	{"claims", slices.Concat(
		say(0x0106, 2), say(0x0104, 2, "far object", 3, 0, "far barrier", 3, 0), act(swapFrame), act(syncStandby),
	), []wire.Kind{0x0101, 0x0106}, []int{syncStandby}},
	{"standby's object", slices.Concat(
		say(0x0307, uint64(1<<48|1), 2, difference), say(0x0307, farHandle, 2, difference), act(syncStandby), act(promoteObject),
		say(0x030C, 0, 1, 1, 1, groupHandle+3, 0, 0, 0, 1, 1, 77, 0, 0), say(0x030E, 1, uint64(10_000_000_000*9+3)),
	), []wire.Kind{0x030E, 0x0104}, []int{syncStandby, promoteObject}},
	{"standby of the node", slices.Concat(
		say(0x030C, 0, 0, 1, 1, sceneHandle, 0, 0, 0, 0, 1, 77, 0, 0), say(0x030E, 1, 1),
		say(0x0410, 1, barrierHandle, 0, 2, 1, 0), say(0x0412, 1, 1, 1, 0, 0, someID, 1, 0), say(0x0413, 1, round(1, 1)),
		say(0x0411, 2, someID, "x", 1, int64(1e6), 3, int64(1e6)), say(0x0412, 2, 1, 1, 0, 0, someID, 2, 1), say(0x0412, 2, 1, 2, 1, 0, someID, 2, 1),
	), []wire.Kind{0x030D, 0x0414, 0x0415, 0x0416, 0x0417}, nil},
	{"standby's barrier", slices.Concat(
		say(0x0415, 2, 1, 2, 1, 3, 1, 2, someID, 1, "tile", 0, someID, 0, "app", 1, round(1, 4), 1, 0),
		act(swapFrame), say(0x0416, 3, round(1, 4)), say(0x0417, 3, 2, 1), act(promoteBarrier), act(swapFrame),
	), []wire.Kind{0x0412, 0x0104}, []int{promoteBarrier}},
	{"voter", slices.Concat(
		vote(0, nil), act(lead), vote(2, &pb.Message{Type: pb.MsgHeartbeat.Enum()}), say(0x0104, 1, `co:elect/"e"`, 7, 0),
	), []wire.Kind{0x0601}, nil},
}

func FuzzFailover(f *testing.F) { failover.fuzz(f, failoverSeeds) }
