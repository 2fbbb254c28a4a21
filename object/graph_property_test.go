package object_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/object"
)

// An editor changes a scene at random.
type editor struct {
	*rand.Rand
	root    *sceneNode
	lastID  int
	past    []any // all pointees that there ever were, so that some come back
	touched []any
}

func (e *editor) id() int { e.lastID++; return e.lastID }

// pick returns a pointee that is reachable, or now and then any that ever was. It is nil if there is none.
func pick[T any](e *editor) *T {
	from := reachable(e.root)
	if e.IntN(8) == 0 {
		from = e.past
	}
	from = slices.DeleteFunc(slices.Clone(from), func(p any) bool { _, ok := p.(*T); return !ok })
	if len(from) == 0 {
		return nil
	}
	return from[e.IntN(len(from))].(*T)
}

func made[T any](e *editor, p *T) *T {
	e.past = append(e.past, p)
	return p
}

func (e *editor) mesh() *geometry {
	switch e.IntN(4) {
	case 0:
		return nil
	case 1:
		return made(e, &geometry{ID: e.id(), Vertices: make([]point, e.IntN(40))})
	default:
		return pick[geometry](e)
	}
}

func (e *editor) material() material {
	switch p := pick[phong](e); e.IntN(4) {
	case 0:
		return nil
	case 1:
		return flat{Tone: float32(e.IntN(3)), Detail: e.mesh()}
	case 2:
		if p != nil {
			return p
		}
	}
	return made(e, &phong{ID: e.id(), Texture: e.mesh()})
}

func (e *editor) subtree(depth int) *sceneNode {
	n := made(e, &sceneNode{ID: e.id(), Mesh: e.mesh(), Material: e.material()})
	for range e.IntN(1 + 2*depth) {
		n.add(e.subtree(depth - 1))
	}
	return n
}

func insert[T any](e *editor, s []T, x T) []T { return slices.Insert(s, e.IntN(len(s)+1), x) }

func remove[T any](e *editor, s []T) (rest []T, removed T) {
	if len(s) == 0 {
		return nil, removed
	}
	i := e.IntN(len(s))
	removed = s[i]
	return slices.Delete(s, i, i+1), removed
}

func (e *editor) edit() {
	n, other := pick[sceneNode](e), pick[sceneNode](e)
	e.touched = append(e.touched, n)
	var child *sceneNode
	switch e.IntN(17) {
	case 0, 1:
		child = e.subtree(e.IntN(3))
		n.Children, child.Parent = insert(e, n.Children, child), n
	case 2, 3:
		n.Children, _ = remove(e, n.Children)
	case 4: // perhaps below itself, which leaves a cycle that nothing reaches
		if n.Children, child = remove(e, n.Children); child != nil {
			other.Children, child.Parent = insert(e, other.Children, child), other
			e.touched = append(e.touched, other, child)
		}
	case 5:
		e.Shuffle(len(n.Children), reflect.Swapper(n.Children))
		e.Shuffle(len(n.Instances), reflect.Swapper(n.Instances))
	case 6:
		n.Children = insert(e, n.Children, other)
	case 7:
		n.Mesh, n.Name = e.mesh(), []string{"", "a", "b"}[e.IntN(3)]
	case 8:
		n.Material = e.material()
	case 9:
		n.Extra = []any{nil, "text", 2.5, e.material()}[e.IntN(4)]
	case 10:
		key := []string{"a", "b", "c.d"}[e.IntN(3)]
		if n.Links[key] != nil && e.IntN(2) == 0 {
			delete(n.Links, key)
		} else if n.Links == nil {
			n.Links = map[string]*sceneNode{key: other}
		} else {
			n.Links[key] = other
		}
	case 11:
		n.Instances = insert(e, n.Instances, instance{e.mesh(), e.IntN(3)})
	case 12:
		if n.Instances, _ = remove(e, n.Instances); len(n.Instances) > 0 {
			n.Instances[e.IntN(len(n.Instances))].Offset++
		}
	case 13, 14:
		e.editMesh(pick[geometry](e))
	case 15:
		e.animate()
	default:
		n.Parent, n.Links = nil, nil
	}
}

func (e *editor) editMesh(m *geometry) {
	if m == nil {
		return
	}
	if e.touched = append(e.touched, m); e.IntN(3) == 0 {
		m.Vertices = append(m.Vertices[:e.IntN(len(m.Vertices)+1)], make([]point, e.IntN(20))...)
	}
	for i := 0; i < 2 && len(m.Vertices) > 0; i++ {
		m.Vertices[e.IntN(len(m.Vertices))].Pos[0]++
	}
}

func (e *editor) animate() {
	turned := e.IntN(16)
	for _, p := range reachable(e.root) {
		switch p := p.(type) {
		case *sceneNode:
			p.Matrix[12]++
			p.Matrix[turned]++
			p.State.Visible = e.IntN(4) > 0
		case *phong:
			p.Gloss++
		}
		e.touched = append(e.touched, p)
	}
}

// A viewer is a replica with a renderer.
type viewer struct {
	root     sceneNode
	replica  *object.Replica
	renderer renderer
	twins    map[any]any // by the master's pointer, while the master has had that since the last Sync
	every    int         // it syncs about once in so many commits
}

func handleOf(pointer any) *int {
	switch p := pointer.(type) {
	case *sceneNode:
		return &p.handle
	case *geometry:
		return &p.handle
	default:
		return &pointer.(*phong).handle
	}
}

func (v *viewer) check(t *testing.T, master *sceneNode) {
	t.Helper()
	twins := sameShape(t, master, &v.root)
	for theirs, ours := range twins {
		was, stayed := v.twins[theirs]
		if stayed && was != ours || stayed != (*handleOf(ours) == 1) {
			t.Fatalf("%+v has stayed: %v, and the replica's was %p, and is %p with handle %d", theirs, stayed, was, ours, *handleOf(ours))
		}
		*handleOf(ours) = 1
	}
	v.twins = twins
	v.renderer.update(t, v.replica)
	v.renderer.shows(t, &v.root)
}

// partialNode is a replica's type from another build. It reaches many pointees late, or never.
type partialNode struct {
	ID     int
	Matrix [16]float64
	Links  map[string]*partialNode
	Mesh   *geometry
}

func (n *partialNode) check(t *testing.T, master *sceneNode, seen map[*sceneNode]*partialNode) {
	if twin := seen[master]; twin != nil {
		if twin != n {
			t.Fatalf("node %d has two addresses", master.ID)
		}
		return
	}
	seen[master] = n
	sameMesh := (n.Mesh == nil) == (master.Mesh == nil) && (n.Mesh == nil || slices.Equal(n.Mesh.Vertices, master.Mesh.Vertices))
	if n.ID != master.ID || n.Matrix[12] != float64(master.Matrix[12]) || len(n.Links) != len(master.Links) || !sameMesh {
		t.Fatalf("the master has\n%+v\nand the replica of another type\n%+v", master, n)
	}
	for key, link := range master.Links {
		n.Links[key].check(t, link, seen)
	}
}

func TestReplicasFollowRandomGraphs(t *testing.T) {
	t.Parallel()
	app, _ := logging(t, co.Config{})
	tile, _ := logging(t, co.Config{Join: []string{app.Addr()}})
	cramped := start(t, co.Config{Join: []string{app.Addr()}, Limits: co.Limits{Backlog: 2 << 10}})
	dropped := 0
	for seed := range race.Seeds(60) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { dropped += followGraph(t, seed, app, tile, cramped) })
	}
	if dropped == 0 {
		t.Error("no replica ever dropped its backlog")
	}
}

func followGraph(t *testing.T, seed uint64, app, tile, cramped *co.Node) (dropped int) {
	e := &editor{Rand: rand.New(rand.NewPCG(seed, 0)), root: new(sceneNode)}
	e.past = []any{e.root}
	e.root.add(e.subtree(2))
	m := register(t, app, e.root, object.Graph(), object.Keep(3))
	defer m.Close()
	var viewers []*viewer
	view := func(n *co.Node, at object.Version, every int, opts ...object.MapOption) {
		v := &viewer{renderer: renderer{}, every: every}
		v.replica = mapped(t, n, m.Ref().At(at), &v.root, append(opts, object.TrackChanges(), object.Strict())...)
		if t.Cleanup(func() { _ = v.replica.Close() }); at == object.Oldest {
			v.renderer.update(t, v.replica)
			syncs(t, v.replica, object.Newest, m.Version())
		}
		v.check(t, e.root)
		viewers = append(viewers, v)
	}
	view(tile, object.Head, 1)
	view(tile, object.Head, 4)
	view(tile, object.Head, 3, object.Latest())
	view(cramped, object.Head, 10)
	var partial partialNode
	var untyped, late any
	others := []*object.Replica{mapped(t, tile, m.Ref(), &partial), mapped(t, tile, m.Ref(), &untyped)}

	for step := range 40 {
		for range 1 + e.IntN(4) {
			e.edit()
		}
		e.commit(t, m)
		still := map[any]bool{}
		for _, p := range reachable(e.root) {
			still[p] = true
		}
		for _, v := range viewers {
			for theirs := range v.twins {
				if !still[theirs] {
					delete(v.twins, theirs)
				}
			}
			if e.IntN(v.every) > 0 {
				continue
			}
			if _, err := v.replica.Sync(bounded(t), m.Version()); errors.Is(err, object.ErrGone) {
				dropped++
				syncs(t, v.replica, object.Newest, m.Version())
			} else if err != nil {
				t.Fatal(err)
			}
			v.check(t, e.root)
		}
		for _, r := range others {
			syncs(t, r, m.Version(), m.Version())
		}
		partial.check(t, e.root, map[*sceneNode]*partialNode{})
		if step%15 == 14 {
			view(tile, []object.Version{object.Head, object.Oldest}[step/15], 2)
		}
	}
	if _, err := object.Fetch(bounded(t), tile, m.Ref(), &late); err != nil || fmt.Sprint(late) != fmt.Sprint(untyped) {
		t.Fatalf("an untyped replica has\n%v\nand a fetch %v\n%v", untyped, err, late)
	}
	return dropped
}

// commit now and then fails first, which must leave no trace.
func (e *editor) commit(t *testing.T, m *object.Master) {
	t.Helper()
	if all := reachable(e.root); e.IntN(5) == 0 {
		if n, ok := all[e.IntN(len(all))].(*sceneNode); ok {
			was := n.Material
			n.Material = unknownMaterial{}
			mentions(t, errorOf(m.Commit(bounded(t))), "RegisterType")
			n.Material = was
		}
	}
	if e.IntN(2) == 0 {
		commit(t, m)
	} else {
		commit(t, m, object.Touched(e.touched...))
	}
	e.touched = nil
	if v := m.Version(); commit(t, m) != v {
		t.Fatal("a second commit has found more")
	}
}
