package fuzz

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
)

var (
	snapshot, difference = encodeScene()

	someID = uuid.UUID{1, 2, 3}
	word   = []byte("\xa2hi") // in MessagePack
	none   = []byte{0x80}
)

func encodeScene() (whole, change []byte) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	value := newScene()
	plan, at, err := codec.Of(value)
	check(err)
	shadow, err := plan.NewShadow(at)
	check(err)
	first, second := buffer.Get(0), buffer.Get(0)
	check(plan.Encode(first, at))
	value.Points[3], value.Tags["c"], value.Parts[0].Frame = 9, "d", 2
	delete(value.Tags, "a")
	check(errorOf(shadow.Diff(second, at, nil)))
	return first.B, second.B
}

func via(way byte, kind wire.Kind, values ...any) []byte {
	payload := fields(values...)
	if len(payload) > 255 {
		panic("a step is too long")
	}
	return append([]byte{way, byte(kind >> 8), byte(kind), byte(len(payload))}, payload...)
}

func say(kind wire.Kind, values ...any) []byte { return via(onControl, kind, values...) }
func act(action wire.Kind) []byte              { return via(byNode, action) }

// A seed is well-formed, and says what shows that the node understood it.
type seed struct {
	name      string
	script    []byte
	answers   []wire.Kind
	successes []int
}

var seeds = []seed{
	{"link", slices.Concat(
		say(0x0003), say(0x0005, int64(1)), say(0x0006, int64(1), int64(2), int64(3)), say(0x000B, 1, "pipe://nowhere"),
		say(0x0009, 1, 0, 0), say(0x000A, 1, 0, 0), via(onBulk, 0x000F, int64(1<<20), int64(1e6)), via(onBulk, 0x0010, int64(1<<20), int64(1e6)),
		via(onBulk, 0x000C, wire.AppendHeader(nil, 0x0501, 101)), via(onBulk, 0x000D, 1),
		via(onBulk, 0x000E, compress(bytes.Repeat([]byte{queueHandle}, 100))),
	), []wire.Kind{0x0505}, nil},
	{"directory", slices.Concat(
		say(0x0101, 1, 1, 3, 0, "scene", 0, "missing", 1, someID), say(0x0103),
		say(0x0102, 1, 1, someID, 1, "pipe://nowhere", 1, 0, 2, someID, "far object", 1),
	), []wire.Kind{0x0102}, nil},
	{"commands", slices.Concat(
		say(0x0201, 1, "echo", word), via(inBlocks, 0x0201, 2, "echo", word), say(0x0204, 2), say(0x0201, 3, "echo", none),
		say(0x0205, 2, "echo", word), via(onBulk, 0x0205, 1, "echo", word), say(0x0206, 0, 0),
		say(0x0207, 4), say(0x0207, 5), say(0x0208, 4), via(onBulk, 0x0208, 4),
	), []wire.Kind{0x0202, 0x0203}, nil},
	{"inspection", slices.Concat(
		say(0x0201, 1, "co:stats", none), say(0x0201, 2, "co:objects", none), say(0x0201, 3, "co:replicas", none),
		say(0x0201, 4, "co:barriers", none), say(0x0201, 5, "co:barrier", barrierHandle),
	), []wire.Kind{0x0202}, nil},
	{"proposals and pushes", slices.Concat(
		say(0x0201, 1, "co:propose", sceneHandle, difference), say(0x0201, 2, "co:preload", someID, "x", 1, snapshot),
		say(0x0205, 1, "co:push/topic", someID, "x", 1, snapshot), act(commit), act(commit),
	), []wire.Kind{0x0202}, nil},
	{"results", slices.Concat(
		act(acquire), say(0x0202, 1), act(propose), say(0x0202, 2), act(call), say(0x0203, 3, 1, 2, "no"),
	), nil, []int{acquire, propose}},
	{"subscribers", slices.Concat(
		say(0x0301, 1, sceneHandle, 0, 0, 2, 0, 1, sceneHandle, 0, 0), say(0x0301, 2, sceneHandle, 2, 2, 0, 1, 2, sceneHandle, 0, 0),
		say(0x0301, 3, groupHandle, 0, 0, 0, 0, 1, 99, 1, 1, "left"), act(commit), say(0x0304, 1, 2), say(0x0305, 1, 1),
		say(0x0301, 4, sceneHandle, 1, 1, 0, 0, 0, sceneHandle, 0, 0), say(0x0303, 1), act(commit), say(0x0302, 1),
		say(0x030B, 2, 5, sceneHandle, 0, 2, 0, 1, 2, sceneHandle, 0, 0), say(0x0201, 1, "co:merge", sceneHandle, difference),
	), []wire.Kind{0x0306, 0x0309}, nil},
	{"replicas", slices.Concat(
		via(inBlocks, 0x0307, farHandle, 3, difference), say(0x0307, farHandle, 2, difference), act(syncHead),
		say(0x030A, 2, 3), act(syncLatest), via(onBulk, 0x0306, 4, 3, snapshot), say(0x0308, 3, 3, 64, "gone"),
	), nil, []int{syncHead, syncLatest}},
	{"newest", slices.Concat(
		act(syncNewest), say(0x0309, 1, 1, 2), say(0x0307, farHandle, 2, difference),
	), nil, []int{syncNewest}},
	{"tracker", slices.Concat(
		say(0x0401, 1, barrierHandle, 0), say(0x0401, 2, barrierHandle, 1), say(0x0402, 1, 1, 1, 0, 0, string(word)),
		say(0x0402, 2, 1, 1, 0, 0), say(0x0402, 1, 1, 2, 1, 0), say(0x0403, 1), say(0x0404, 2, 1), say(0x0405, 2),
		say(0x0401, 3, delegatedHandle, 0),
	), []wire.Kind{0x0407, 0x0409, 0x040F}, nil},
	{"delegated tracker", slices.Concat(
		say(0x040B, 1, someID, "x", 2, int64(1e6)), say(0x0401, 2, delegatedHandle+1, 0), say(0x0402, 2, 1, 1, 0, 0),
		say(0x040C, 1, 1, 1), say(0x0402, 1, 2, 1, 0, 0), say(0x0405, 1),
	), []wire.Kind{0x040D, 0x040E, 0x040A}, nil},
	{"participants", slices.Concat(
		act(enter), say(0x0407, 2, 1, 1, int64(1), 2, 1, someID),
		act(gather), say(0x0407, 3, 1, 1, int64(1), 2, 0, 2, someID, "\x01", someID, "\x02", 0),
		act(syncBarrier), say(0x0406, 2, 2, 2, 3, 4), say(0x0409, 2, 1),
		act(resize), say(0x0406, 3, 2, 1, 3), say(0x040E, 3, 1, 2, 0),
	), nil, []int{enter, gather, syncBarrier, resize}},
	{"refusals", slices.Concat(
		act(enter), say(0x0408, 2, 1, 1, "broken"), say(0x040F, 2, someID, 0, 1), say(0x040A, 3, 128, "gone"), act(resize),
	), []wire.Kind{0x0402}, nil},
	{"consumers", slices.Concat(
		say(0x0501, 1, queueHandle), say(0x0502, 1, 0, 1, 2, 0, 0, 0), act(push), say(0x0503, 1, 1),
		say(0x0501, 2, queueHandle), say(0x0502, 2, 0, 1, 0, 1, 0, 0), say(0x0502, 1, 3, 0, 0, 0, 1, 2, 2, 3), say(0x0504, 2),
	), []wire.Kind{0x0505, 0x0506}, nil},
	{"items", slices.Concat(
		act(pop), via(inBlocks, 0x0506, 1, 1, 1, snapshot), say(0x0507, 1, 2, 4, "large"), say(0x0508, 1, 2), say(0x0509, 1, 2, 1),
	), nil, []int{pop}},
	{"queue ends", slices.Concat(act(pop), say(0x050A, 1, 128, "gone")), []wire.Kind{0x0502}, nil},
}

// A seed that the protocol has left behind would make the fuzzing shallow without a sign.
func TestSeedsAreUnderstood(t *testing.T) {
	plain.understands(t, seeds)
	failover.understands(t, failoverSeeds)
}

func (c setup) understands(t *testing.T, seeds []seed) {
	for _, s := range seeds {
		t.Run(s.name, func(t *testing.T) {
			c.play(t, s.script, func(p *performance) {
				for _, kind := range s.answers {
					p.fake.await(t, fmt.Sprintf("kind %04X", kind), func() bool { return p.fake.seen[kind] > 0 })
				}
				for _, i := range s.successes {
					p.fake.await(t, fmt.Sprintf("success for action %d", i), func() bool { return p.succeeded[i] })
				}
				if !p.fake.settle(t) {
					t.Error("the node ended the link")
				}
			})
		})
	}
}
