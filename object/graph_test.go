package object_test

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/object"
)

// family is a root with so many children.
func family(children int) *sceneNode {
	root := new(sceneNode)
	for i := range children {
		root.add(&sceneNode{ID: i + 1})
	}
	return root
}

func noisyMesh(size int) *geometry {
	m := &geometry{Vertices: make([]point, size/24)}
	random := rand.New(rand.NewPCG(1, 2)) // so that it does not compress
	for i := range m.Vertices {
		for j := range 3 {
			m.Vertices[i].Pos[j], m.Vertices[i].Normal[j] = math.Float32frombits(random.Uint32()>>2), math.Float32frombits(random.Uint32()>>2)
		}
	}
	return m
}

// cost is the bytes that a tile receives while f runs.
func cost(tile *co.Node, f func()) int64 {
	received := func() int64 { return int64(tile.Stats().Peers[0].BytesReceived) }
	before := received()
	f()
	return received() - before
}

func TestASharedMeshIsSentOnce(t *testing.T) {
	app, tile := appAndTile(t)
	root, mesh := family(100), noisyMesh(320_000)
	for _, n := range root.Children {
		n.Mesh = mesh
	}
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	if bytes := cost(tile, func() { mapped(t, tile, m.Ref(), &seen) }); bytes < 300_000 || bytes > 400_000 {
		t.Errorf("the scene took %d bytes", bytes)
	}
	sameShape(t, root, &seen)
}

func TestRearrangingChildrenCostsAboutTheirReferences(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(10_000)
	for _, n := range root.Children {
		root.Instances = append(root.Instances, instance{new(geometry), n.ID})
	}
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen)
	for name, edit := range map[string]func(){
		"remove the first": func() { root.Children = root.Children[1:] },
		"remove two": func() {
			root.Children = slices.Delete(slices.Delete(root.Children, 9000, 9001), 50, 51)
		},
		"insert in the middle":      func() { root.Children = slices.Insert(root.Children, 5000, &sceneNode{Parent: root}) },
		"move the first to the end": func() { root.Children = append(root.Children[1:], root.Children[0]) },
		"reparent": func() {
			root.Children[7].add(root.Children[4000])
			root.Children = slices.Delete(root.Children, 4000, 4001)
		},
		"remove a struct": func() { root.Instances = root.Instances[1:] },
	} {
		edit()
		if bytes := cost(tile, func() { syncs(t, r, object.Next, commit(t, m)) }); bytes > 500 {
			t.Errorf("%s: %d bytes", name, bytes)
		}
	}
	sameShape(t, root, &seen)
}

type chain struct {
	N    int
	Next *chain
}

func TestALongListIsNoNesting(t *testing.T) {
	t.Parallel()
	app, tile := appAndTile(t)
	links := 1_000_000
	if race.Enabled {
		links /= 20
	}
	var head chain
	last := &head
	for i := range links {
		last.Next = &chain{N: i + 1}
		last = last.Next
	}
	last.Next = &head
	m := register(t, app, &head, object.Graph())
	var seen chain
	r := mapped(t, tile, m.Ref(), &seen, object.TrackChanges())
	last.N = -1 // far enough from the front for a helper to find it
	syncs(t, r, object.Next, commit(t, m))
	n, end := 0, &seen
	for ; end.Next != &seen; end = end.Next {
		n++
	}
	if n != links || end.N != -1 {
		t.Fatalf("the ring has %d links, and the last is %d", n, end.N)
	}
	head.Next = nil
	syncs(t, r, object.Next, commit(t, m))
	if removed := len(changesOf(r)) - 1; removed != links {
		t.Errorf("%d links were removed", removed)
	}
}

func TestWhatIsRemovedIsLetGo(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(3)
	root.Children[0].add(new(sceneNode)).Mesh = noisyMesh(1000) // the two keep each other alive
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen, object.TrackChanges())
	meshes := []weak.Pointer[geometry]{weak.Make(root.Children[0].Children[0].Mesh), weak.Make(seen.Children[0].Children[0].Mesh)}
	func() {
		gone := seen.Children[0]
		root.Children = slices.Delete(root.Children, 0, 1)
		syncs(t, r, object.Next, commit(t, m, object.Touched(root)))
		changed(t, r, object.Change{Kind: object.Removed, Pointer: gone}, object.Change{Kind: object.Removed, Pointer: gone.Children[0]},
			object.Change{Kind: object.Removed, Pointer: gone.Children[0].Mesh}, object.Change{Kind: object.Modified, Pointer: &seen, Path: "Children"})
	}()
	syncs(t, r, object.Head, m.Version())
	changed(t, r)
	runtime.GC()
	if meshes[0].Value() != nil || meshes[1].Value() != nil {
		t.Errorf("the master holds the mesh: %v, and the replica: %v", meshes[0].Value() != nil, meshes[1].Value() != nil)
	}
	runtime.KeepAlive(r)
}

func TestARemovedPointeeMayHoldAnything(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(2)
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen)
	root.Children[0].Mesh, root.Children[0].Material = noisyMesh(100_000), unknownMaterial{}
	root.Children = root.Children[1:]
	if bytes := cost(tile, func() { syncs(t, r, object.Next, commit(t, m)) }); bytes > 500 {
		t.Errorf("the removal took %d bytes", bytes)
	}
	sameShape(t, root, &seen)
}

func TestASnapshotReportsOnlyWhatDiffers(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(20)
	root.Mesh = noisyMesh(100_000)
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen, object.Latest(), object.TrackChanges())
	root.Mesh.Vertices[70].Normal[1], root.Children[3].Name = 1, "x"
	root.add(new(sceneNode))
	commit(t, m)
	root.Children = root.Children[:20]
	syncs(t, r, object.Newest, commit(t, m))
	changed(t, r, object.Change{Kind: object.Modified, Pointer: seen.Mesh, Path: "Vertices", Ranges: []object.Range{{From: 70, To: 71}}},
		object.Change{Kind: object.Modified, Pointer: seen.Children[3], Path: "Name"})
}

func TestTouchedAndOnlyLeaveTheRestForLater(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(3)
	a, b := root.Children[0], root.Children[1]
	b.Mesh = noisyMesh(2400)
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen, object.TrackChanges())
	modified := func(p any, path string, ranges ...object.Range) object.Change {
		return object.Change{Kind: object.Modified, Pointer: p, Path: path, Ranges: ranges}
	}
	a.ID, b.ID, root.ID, root.Children[2].ID = 11, 12, 13, 14
	b.Mesh.Vertices[5].Pos[1], b.Mesh.Vertices[90].Pos[1] = 1, 1
	if v := m.Version(); commit(t, m, object.Touched()) != v || commit(t, m, object.Touched(new(phong), (*geometry)(nil))) != v {
		t.Fatal("a commit that touches nothing has made a version")
	}

	a.add(new(sceneNode))
	syncs(t, r, object.Next, commit(t, m, object.Touched(a)))
	changed(t, r, modified(seen.Children[0], "ID"), modified(seen.Children[0], "Children"),
		object.Change{Kind: object.Added, Pointer: seen.Children[0].Children[0]})

	syncs(t, r, object.Next, commit(t, m, object.OnlyRange("Children.1.Mesh.Vertices", 0, 10)))
	changed(t, r, modified(seen.Children[1].Mesh, "Vertices", object.Range{From: 5, To: 6}))

	syncs(t, r, object.Next, commit(t, m, object.Only("Children.1"))) // not back up through Parent
	changed(t, r, modified(seen.Children[1], "ID"), modified(seen.Children[1].Mesh, "Vertices", object.Range{From: 90, To: 91}))

	root.Children = root.Children[1:] // an index alone would lose the last child
	syncs(t, r, object.Next, commit(t, m, object.Only("Children.0.Name")))
	if len(seen.Children) != 2 || seen.Children[1].ID != 3 || seen.ID != 0 {
		t.Fatalf("the replica is %+v", seen)
	}
	syncs(t, r, object.Next, commit(t, m))
	sameShape(t, root, &seen)

	mentions(t, errorOf(m.Commit(bounded(t), object.Touched(&a.Matrix))), "none of type *[16]float32")
	mentions(t, errorOf(m.Commit(bounded(t), object.Touched(*a))), "none of type object_test.sceneNode")
	mentions(t, errorOf(register(t, app, new(frame)).Commit(bounded(t), object.Touched())), "Graph")
}

func TestAGraphIsFetchedPushedAndHeld(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(5)
	root.Children[1].Mesh = noisyMesh(100_000) // large enough for the cache
	m := register(t, app, root, object.Graph(), object.Keep(1))
	var fetched, pushed, cached, static sceneNode
	if _, err := object.Fetch(bounded(t), tile, m.Ref(), &fetched); err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	object.HandlePush(tile, "scene", func(_ context.Context, p object.Pushed) error {
		done <- p.Decode(&pushed)
		return nil
	})
	if err := m.Push(bounded(t), "scene", app.Peers()...); err != nil || <-done != nil {
		t.Fatal("the push has failed: ", err)
	}
	sameShape(t, root, &fetched)
	sameShape(t, root, &pushed)

	first := m.Ref()
	var replicas []*object.Replica
	var err error
	if bytes := cost(tile, func() {
		replicas, err = object.MapAll(bounded(t), tile, []object.Request{{Ref: first, Into: &cached}})
	}); err != nil || bytes > 1000 {
		t.Fatalf("mapping what is cached took %d bytes: %v", bytes, err)
	}
	root.Children = root.Children[1:]
	commit(t, m)
	for _, r := range append(replicas, mapped(t, tile, first, &pushed, object.Held())) {
		syncs(t, r, object.Next, m.Version())
	}
	sameShape(t, root, &pushed)
	sameShape(t, root, &cached)

	mapped(t, tile, register(t, app, root, object.Graph(), object.Static()).Ref(), &static)
	sameShape(t, root, &static)
}

func TestAGroupsMembersShareTheirPointees(t *testing.T) {
	app, tile := appAndTile(t)
	root, mesh := family(2), noisyMesh(240)
	root.Children[0].Mesh = mesh
	var group, taken, made object.Group
	var seen sceneNode
	var seenMesh geometry
	for _, err := range []error{group.Add("scene", root), group.Add("mesh", mesh), group.Add("frame", new(frame)), taken.Add("scene", &seen), taken.Add("mesh", &seenMesh)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	made.Factory = func(name string) any {
		return map[string]any{"scene": new(sceneNode), "child": new(sceneNode)}[name]
	}
	m := register(t, app, &group, object.Graph())
	r, factory := mapped(t, tile, m.Ref(), &taken, object.TrackChanges()), mapped(t, tile, m.Ref(), &made)
	if sameShape(t, root, &seen); seen.Children[0].Mesh != &seenMesh {
		t.Fatal("the member is not the scene's mesh")
	}

	mesh.ID = 7
	if err := group.Add("child", root.Children[1]); err != nil {
		t.Fatal(err)
	}
	syncs(t, r, object.Next, commit(t, m))
	changed(t, r, object.Change{Kind: object.Modified, Pointer: &seenMesh, Path: "ID"})
	if syncs(t, factory, object.Next, m.Version()); made.Get("child") != made.Get("scene").(*sceneNode).Children[1] {
		t.Fatal("the new member is not the scene's child")
	}

	var seenFrame frame
	if err := taken.Add("frame", &seenFrame); err != nil {
		t.Fatal(err)
	}
	group.Get("frame").(*frame).Number = 9
	if syncs(t, r, object.Newest, commit(t, m)); seenFrame.Number != 9 || seen.Children[0].Mesh != &seenMesh {
		t.Fatalf("the member that was added later is %+v", seenFrame)
	}

	group.Remove("mesh")
	if err := group.Add("mesh", new(geometry)); err != nil {
		t.Fatal(err)
	}
	_, err := r.Sync(bounded(t), commit(t, m)) // the scene still has the old one, at the member's address
	is(t, err, object.ErrType)
	mentions(t, err, "two values", "Factory")
}

func TestWhatAGraphCannotKeep(t *testing.T) {
	type inner struct{ N int }
	type value struct {
		First          inner
		Items, Overlap []inner
		Field, Item    *inner
		Empty, Void    *struct{}
	}
	app, tile := appAndTile(t)
	v := value{Items: make([]inner, 2), Empty: &struct{}{}, Void: &struct{}{}}
	v.Field, v.Item, v.Overlap = &v.First, &v.Items[1], v.Items[1:]
	m := register(t, app, &v, object.Graph())
	var seen value
	r := mapped(t, tile, m.Ref(), &seen)
	v.First.N, v.Items[1].N, v.Void = 1, 2, nil
	syncs(t, r, object.Next, commit(t, m))
	if got := fmt.Sprint(seen.First, seen.Items, seen.Overlap, *seen.Field, *seen.Item, seen.Empty, seen.Void); got != "{1} [{0} {2}] [{2}] {1} {2} &{} <nil>" {
		t.Errorf("the copies are %s", got)
	}

	graph := object.Graph()
	mentions(t, errorOf(object.Register(app, &map[*inner]int{}, graph)), "hold pointers")
	mentions(t, errorOf(object.Register(app, &map[material]int{&phong{}: 1}, graph)), "pointers mean nothing as keys")
	mentions(t, errorOf(object.Register(app, &v, graph, object.Snapshots())), "Snapshots")
	loop := []any{nil}
	loop[0] = loop
	mentions(t, errorOf(object.Register(app, &loop, graph)), "a cycle")
	_, err := object.Map(bounded(t), tile, m.Ref(), new(value), object.Writable())
	mentions(t, err, "a Graph can't be Writable")
	_, err = object.Map(bounded(t), tile, m.Ref(), new(struct{ Item inner }))
	is(t, err, object.ErrType)
	mentions(t, err, "Item", "needs a pointer")
}

func TestWithoutGraphTheCureIsNamed(t *testing.T) {
	app, log := logging(t, co.Config{})
	mentions(t, errorOf(object.Register(app, family(1))), "a cycle", "object.Graph")

	mesh := noisyMesh(100_000)
	value := []*geometry{mesh, mesh}
	m := register(t, app, &value)
	const warning = "object.Graph sends it once"
	if log.count(warning) > 0 {
		t.Fatal("two pointers are enough for a warning")
	}
	for range 5 {
		value = append(value, mesh)
		commit(t, m)
	}
	if register(t, app, &value, object.Static()); log.count(warning) != 2 || log.count("*object_test.geometry") != 2 {
		t.Errorf("two objects have logged:\n%s", &log.text)
	}
}

func TestACommitWithoutAChangeAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector empties pools")
	}
	app := start(t, co.Config{})
	for _, opts := range [][]object.RegisterOption{{object.Graph()}, nil} {
		root := family(20_000)
		root.Links = map[string]*sceneNode{}
		for _, n := range root.Children {
			if n.Name = fmt.Sprint(n.ID); opts == nil {
				n.Parent = nil
			}
			root.Links[n.Name], n.Material, n.Extra = n, flat{}, map[int]any{1: []float32{1}, 2: &phong{}}
		}
		m, ctx := register(t, app, root, opts...), bounded(t)
		if n := testing.AllocsPerRun(5, func() { _, _ = m.Commit(ctx) }); n > 0 || m.Version() != object.First {
			t.Errorf("with %d options: %v allocations, and version %d", len(opts), n, m.Version())
		}
	}
}

func TestTheMastersCopyIsAboutAsLargeAsTheValue(t *testing.T) {
	type label struct {
		Text, Font string
		Size       int
	}
	live := func() float64 {
		runtime.GC()
		runtime.GC() // empties the pools
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	tree := func() any {
		root := family(30_000)
		for _, n := range root.Children {
			n.Parent = nil
		}
		return root
	}
	app := start(t, co.Config{})
	for name, c := range map[string]struct {
		make func() any
		opts []object.RegisterOption
	}{
		"structs with strings": {make: func() any { return new(slices.Repeat([]label{{"a", "b", 1}}, 100_000)) }},
		"a tree":               {make: tree},
		"a graph":              {tree, []object.RegisterOption{object.Graph()}},
	} {
		empty := live()
		value := c.make()
		built := live()
		m := register(t, app, value, c.opts...)
		if ratio := (live() - built) / (built - empty); ratio > 3 {
			t.Errorf("%s: the copy takes %.1f times the value", name, ratio)
		}
		runtime.KeepAlive(m)
	}
}

func TestAGraphOfAnyPointers(t *testing.T) {
	type value struct {
		Count, Alias *int
		Twice        **int
		Slice        *[]string
		Table        *map[string]*int
		Held         *material
		At           *time.Time
		Big          *big.Int
		Fixed        [2]*int
		ByValue      map[int]instance
	}
	app, tile := appAndTile(t)
	n, mesh := new(1), noisyMesh(48)
	v := &value{
		n, n, &n, &[]string{"a"}, &map[string]*int{"n": n}, new(material(flat{Detail: mesh})), new(time.Unix(1, 0).UTC()),
		big.NewInt(7), [2]*int{n}, map[int]instance{1: {Mesh: mesh}},
	}
	m := register(t, app, &v, object.Graph()) // the root is a pointer itself
	var following, latest *value
	replicas := map[**value]*object.Replica{&following: mapped(t, tile, m.Ref(), &following), &latest: mapped(t, tile, m.Ref(), &latest, object.Latest())}
	before := map[**value]value{&following: *following, &latest: *latest}
	*n, *v.Slice, *v.At, v.Fixed, mesh.ID = 2, nil, v.At.Add(time.Hour), [2]*int{1: n}, 3
	v.Big.Neg(v.Big)
	v.ByValue[1], v.ByValue[2] = instance{Offset: 1}, instance{Mesh: mesh}
	commit(t, m)
	for root, r := range replicas {
		syncs(t, r, object.Newest, m.Version())
		seen, was := *root, before[root]
		equal(t, seen, v)
		for i, same := range []bool{
			seen.Count == was.Count, seen.Alias == seen.Count, *seen.Twice == seen.Count, (*seen.Table)["n"] == seen.Count, seen.Fixed[1] == seen.Count,
			seen.Slice == was.Slice, seen.At == was.At, seen.Big == was.Big, seen.ByValue[2].Mesh == (*seen.Held).(flat).Detail,
		} {
			if !same {
				t.Errorf("pair %d has two addresses", i)
			}
		}
	}
}

func TestASnapshotMendsWhatAReplicaHasChanged(t *testing.T) {
	app, tile := appAndTile(t)
	root := family(3)
	m := register(t, app, root, object.Graph())
	var seen sceneNode
	r := mapped(t, tile, m.Ref(), &seen, object.Latest())
	first, loop := seen.Children[0], new(sceneNode)
	loop.Parent = loop
	seen.Children, first.Parent, seen.Children[1].Mesh = seen.Children[1:], loop, new(geometry)
	root.ID++
	syncs(t, r, object.Newest, commit(t, m))
	if sameShape(t, root, &seen); seen.Children[0] != first {
		t.Error("the child has moved")
	}
}
