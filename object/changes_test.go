package object_test

import (
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

type light struct{ Power, Hue int }

type rig struct {
	Title  string
	Lights map[[2]int]*light
	Notes  []string
	Data   []uint64
}

func span(from, to int) []object.Range { return []object.Range{{From: from, To: to}} }

func TestChangesGoByPathWithoutGraph(t *testing.T) {
	app, tile := appAndTile(t)
	v := rig{Lights: map[[2]int]*light{{1, 2}: {}, {3, 4}: {}}, Notes: []string{"a"}, Data: make([]uint64, 1000)}
	m := register(t, app, &v)
	var seen, latest, writable, untracked rig
	replicas := map[*rig]*object.Replica{
		&seen:     mapped(t, tile, m.Ref(), &seen, object.TrackChanges()),
		&latest:   mapped(t, tile, m.Ref(), &latest, object.TrackChanges(), object.Latest()),
		&writable: mapped(t, tile, m.Ref(), &writable, object.TrackChanges(), object.Writable()),
	}
	for value, r := range replicas {
		changed(t, r, object.Change{Kind: object.Added, Pointer: value})
	}
	plain := mapped(t, tile, m.Ref(), &untracked)

	v.Lights[[2]int{1, 2}].Power, v.Lights[[2]int{5, 6}], v.Lights[[2]int{7, 8}] = 1, new(light), new(light)
	v.Data[10], v.Data[900], v.Notes = 1, 1, append(v.Notes, "b")
	commit(t, m)
	delete(v.Lights, [2]int{3, 4})
	delete(v.Lights, [2]int{7, 8})
	v.Data[11], v.Data, v.Lights[[2]int{5, 6}].Hue = 1, v.Data[:500], 1
	commit(t, m)
	for value, r := range replicas {
		syncs(t, r, object.Newest, m.Version())
		changed(t, r,
			object.Change{Kind: object.Modified, Pointer: value, Path: "Lights.[1,2].Power"},
			object.Change{Kind: object.Removed, Pointer: value, Path: "Lights.[3,4]"},
			object.Change{Kind: object.Added, Pointer: value, Path: "Lights.[5,6]"},
			object.Change{Kind: object.Added, Pointer: value, Path: "Notes.1"},
			object.Change{Kind: object.Modified, Pointer: value, Path: "Data", Ranges: span(10, 12)})
		syncs(t, r, object.Head, m.Version())
		changed(t, r)
	}
	syncs(t, plain, object.Newest, m.Version())
	changed(t, plain)

	writable.Notes[0], v.Title = "mine", "new" // which the next Sync undoes
	syncs(t, replicas[&writable], object.Next, commit(t, m))
	changed(t, replicas[&writable], object.Change{Kind: object.Modified, Pointer: &writable, Path: "Notes.0"},
		object.Change{Kind: object.Modified, Pointer: &writable, Path: "Title"})
}

func TestChangesNameAGroupsMembers(t *testing.T) {
	app, tile := appAndTile(t)
	var group object.Group
	lamp := new(light)
	add := func(name string, value any) {
		if err := group.Add(name, value); err != nil {
			t.Fatal(err)
		}
	}
	add("lamp.left", lamp)
	add("old", new(light))
	m := register(t, app, &group)
	seen := object.Group{Factory: func(name string) any {
		if name == "unwanted" {
			return nil
		}
		return new(light)
	}}
	r := mapped(t, tile, m.Ref(), &seen, object.TrackChanges())
	lamp.Hue = 1
	group.Remove("old")
	add("new", new(light))
	add("unwanted", new(light))
	syncs(t, r, object.Next, commit(t, m, object.Only(`"lamp.left".Hue`, "old", "new", "unwanted")))
	changed(t, r, object.Change{Kind: object.Modified, Pointer: &seen, Path: `"lamp.left".Hue`},
		object.Change{Kind: object.Removed, Pointer: &seen, Path: "old"}, object.Change{Kind: object.Added, Pointer: &seen, Path: "new"})
}

func TestChangesOfAFailedSyncAreNotLost(t *testing.T) {
	n := start(t, co.Config{})
	var v light
	m := register(t, n, &v)
	var seen struct{ Power, Hue int8 }
	r := mapped(t, n, m.Ref(), &seen, object.TrackChanges())
	v.Power = 1
	commit(t, m)
	v.Hue = 300
	is(t, errorOf(r.Sync(bounded(t), commit(t, m))), object.ErrType)
	v.Hue = 3
	syncs(t, r, object.Newest, commit(t, m))
	changed(t, r, object.Change{Kind: object.Modified, Pointer: &seen, Path: "Power"}, object.Change{Kind: object.Modified, Pointer: &seen, Path: "Hue"})
}
