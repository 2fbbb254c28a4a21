package bindings_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

type (
	material interface{ shine() float32 }
	phong    struct{ Shine float32 }
	vertex   struct {
		Position [3]float32
		Bone     uint8
	}
	mesh      struct{ Vertices []vertex }
	sceneNode struct {
		Name     string
		Parent   *sceneNode
		Children []*sceneNode
		Mesh     *mesh
		Material material
	}
)

func (p phong) shine() float32 { return p.Shine }

func init() { object.RegisterType[phong]("phong") }

// typed has what other languages have no type for.
type typed struct {
	Count    int16
	Most     uint64
	Zoom     float32
	When     time.Time
	Name     string
	ID       uuid.UUID
	Vertices []vertex
	Lights   map[int]material
	Cells    map[float64][]string
	Next     *typed
}

// goNode is what the tests of C and Python join.
func goNode(t *testing.T) *co.Node {
	n := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.Name = "go" })[0]
	top, shared := &sceneNode{Name: "root"}, &mesh{[]vertex{{[3]float32{1, 2, 3}, 0}, {[3]float32{4, 5, 6}, 1}}}
	top.Children = []*sceneNode{{"left", top, nil, shared, phong{1}}, {"right", top, nil, shared, nil}}
	graph, err := object.Register(n, top, object.Name("graph"), object.Graph())
	check(t, err)
	co.NewCommand[any, any]("polish").Handle(n, func(ctx context.Context, _ *co.Peer, _ any) (any, error) {
		top.Children[0].Material = phong{2}
		return graph.Commit(ctx)
	})

	var chain *sceneNode
	for range 3000 {
		chain = &sceneNode{Parent: chain}
	}
	_, err = object.Register(n, chain, object.Name("chain"), object.Graph())
	check(t, err)

	// The master moves on from what the replica has, and so would notice whatever that offers back.
	value := typed{0, 1 << 63, 0.1, time.Unix(1, 1), "\xff", uuid.New(), shared.Vertices, map[int]material{1: phong{0.1}}, map[float64][]string{1.5: {"a"}}, nil}
	master, err := object.Register(n, &value, object.Name("typed"))
	check(t, err)
	co.NewCommand[any, []string]("take").Handle(n, func(ctx context.Context, _ *co.Peer, _ any) (offered []string, err error) {
		value = typed{}
		_, err = master.Sync(ctx, object.Next)
		for field, v := range reflect.ValueOf(value).Fields() {
			if !v.IsZero() {
				offered = append(offered, field.Name)
			}
		}
		return offered, err
	})
	return n
}
