package object_test

import (
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

func addTo(t *testing.T, g *object.Group, members map[string]any) *object.Group {
	t.Helper()
	for name, value := range members {
		if err := g.Add(name, value); err != nil {
			t.Fatal(err)
		}
	}
	return g
}

func groupOf(t *testing.T, members map[string]any) *object.Group {
	t.Helper()
	return addTo(t, new(object.Group), members)
}

// holdsMembers checks both Names and Get.
func holdsMembers(t *testing.T, g *object.Group, want map[string]any) {
	t.Helper()
	if len(g.Names()) != len(want) || !slices.IsSorted(g.Names()) {
		t.Fatalf("the members are %q; want %v", g.Names(), want)
	}
	for name, value := range want {
		if got := g.Get(name); got == nil || !reflect.DeepEqual(reflect.ValueOf(got).Elem().Interface(), value) {
			t.Fatalf("%q is %+v; want %+v", name, got, value)
		}
	}
}

func TestAGroupRefusesBadMembers(t *testing.T) {
	g := groupOf(t, map[string]any{"a": new(1)})
	is(t, g.Add("a", new(2)), object.ErrExists)
	for _, value := range []any{nil, 1, (*int)(nil), new(chan int)} {
		if err := g.Add("b", value); err == nil || !strings.Contains(err.Error(), `"b"`) {
			t.Errorf("adding a %T gave %v", value, err)
		}
	}
	g.Remove("unknown")
	holdsMembers(t, g, map[string]any{"a": 1})
}

func TestMembersComeAndGoWithCommits(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	a, declined := frame{Number: 1, Title: "first"}, 1
	sent := groupOf(t, map[string]any{"a": &a, "declined": &declined})
	m := register(t, nodes[0], sent, object.Keep(5))
	asked := map[string]int{}
	made := &object.Group{Factory: func(name string) any {
		if asked[name]++; name == "declined" {
			return (*frame)(nil)
		}
		return new(frame)
	}}
	var mine frame
	var untyped any
	picked, empty := groupOf(t, map[string]any{"a": &mine, "b": new(frame)}), new(object.Group)
	replicas, err := object.MapAll(bounded(t), nodes[1], []object.Request{
		{Ref: m.Ref(), Into: made}, {Ref: m.Ref(), Into: picked}, {Ref: m.Ref(), Into: empty}, {Ref: m.Ref(), Into: &untyped},
	})
	if err != nil {
		t.Fatal(err)
	}
	step := func(want map[string]any) {
		t.Helper()
		declined++
		v := commit(t, m)
		for _, r := range replicas {
			syncs(t, r, v, v)
		}
		holdsMembers(t, made, want)
		holdsMembers(t, picked, want)
		holdsMembers(t, empty, nil)
		if all := untyped.(map[string]any); len(all) != len(want)+1 || all["declined"] != int64(declined) {
			t.Fatalf("an any holds %v", all)
		}
	}
	step(map[string]any{"a": a})
	sent.Remove("a")
	addTo(t, sent, map[string]any{"b": &frame{Number: 2}})
	if step(map[string]any{"b": frame{Number: 2}}); mine.Title != "first" || picked.Get("a") != nil {
		t.Fatalf("a removed member is %+v", mine)
	}
	addTo(t, sent, map[string]any{"a": &struct{ Number int }{3}})
	step(map[string]any{"a": frame{Number: 3}, "b": frame{Number: 2}})
	if want := map[string]int{"a": 2, "b": 1, "declined": 1}; !reflect.DeepEqual(asked, want) {
		t.Fatalf("the factory was asked %v; want %v", asked, want)
	}
	old := groupOf(t, map[string]any{"a": new(frame), "b": new(frame)})
	mapped(t, nodes[1], m.Ref().At(object.First), old)
	holdsMembers(t, old, map[string]any{"a": a})
}

func TestOneMisfitMovesNoMember(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	a, n := 1, 1
	sent := groupOf(t, map[string]any{"a": &a, "n": &n, "gone": new(1)})
	m := register(t, nodes[0], sent)
	got := &object.Group{Factory: func(string) any { return new(int8) }}
	r := mapped(t, nodes[1], m.Ref(), got)
	a, n = 2, 300
	sent.Remove("gone")
	addTo(t, sent, map[string]any{"new": new(3)})
	v, err := r.Sync(bounded(t), commit(t, m))
	if is(t, err, object.ErrType); v != object.First || !strings.Contains(err.Error(), `["n"]`) {
		t.Fatalf("version %d, %v", v, err)
	}
	holdsMembers(t, got, map[string]any{"a": int8(1), "n": int8(1), "gone": int8(1)})
	n = 4
	syncs(t, r, object.Newest, commit(t, m))
	holdsMembers(t, got, map[string]any{"a": int8(2), "n": int8(4), "new": int8(3)})
}

func TestMappingAGroupFailsClearly(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	group := register(t, nodes[0], groupOf(t, map[string]any{"a": &frame{}})).Ref()
	list := register(t, nodes[0], &[]string{"a"}).Ref()
	for want, q := range map[string]object.Request{
		"want a group":       {Ref: list, Into: new(object.Group)},
		"got an array":       {Ref: list, Into: &object.Group{Factory: func(string) any { return nil }}},
		"need a pointer":     {Ref: group, Into: &object.Group{Factory: func(string) any { return frame{} }}},
		"panic: no":          {Ref: group, Into: &object.Group{Factory: func(string) any { panic("no") }}},
		"no field in common": {Ref: group, Into: groupOf(t, map[string]any{"a": new(Camera)})},
	} {
		_, err := object.Map(bounded(t), nodes[1], q.Ref, q.Into)
		if is(t, err, object.ErrType); !strings.Contains(err.Error(), want) {
			t.Errorf("error %v lacks %q", err, want)
		}
	}
}

func TestUnwantedMembersStayOffTheWire(t *testing.T) {
	for name, opts := range map[string][]object.MapOption{"following": nil, "latest": {object.Latest()}} {
		t.Run(name, func(t *testing.T) {
			app := start(t, co.Config{})
			tile, link := behind(t, app, co.Config{})
			n, bulk := 1, make([]byte, 1<<20)
			_, _ = rand.Read(bulk)
			m := register(t, app, groupOf(t, map[string]any{"n": &n, "bulk": &bulk}))
			got := groupOf(t, map[string]any{"n": new(int)})
			r := mapped(t, tile, m.Ref(), got, opts...)
			change := func(to int) {
				t.Helper()
				n = to
				_, _ = rand.Read(bulk)
				v := commit(t, m)
				syncs(t, r, v, v)
			}
			change(1)
			change(2)
			if holdsMembers(t, got, map[string]any{"n": 2}); link.Down() > 32<<10 {
				t.Fatalf("%d bytes came for one number", link.Down())
			}
			addTo(t, got, map[string]any{"bulk": new([]byte)})
			change(3)
			syncs(t, r, object.Newest, m.Version())
			if holdsMembers(t, got, map[string]any{"n": 3, "bulk": bulk}); link.Down() < 1<<20 {
				t.Fatalf("the link counted only %d bytes", link.Down())
			}
		})
	}
}

func TestALateMemberIgnoresDifferencesUntilItIsFilled(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent, late := frame{Title: "kept", Pixels: make([]byte, 1000)}, frame{}
	m := register(t, nodes[0], groupOf(t, map[string]any{"a": &sent}))
	got := &object.Group{Factory: func(string) any { return nil }}
	r := mapped(t, nodes[1], m.Ref(), got)
	addTo(t, got, map[string]any{"a": &late})
	sent.Number, sent.Pixels[500] = 1, 1
	syncs(t, r, commit(t, m), 2)
	if holdsMembers(t, got, nil); late.Number != 0 {
		t.Fatalf("half of a member arrived: %+v", late)
	}
}

func TestNewestFillsALateMemberThoughTheSelectionIsTheSame(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	m := register(t, nodes[0], groupOf(t, map[string]any{"a": new(7)}))
	for _, opts := range [][]object.MapOption{nil, {object.Latest()}} {
		for _, got := range []*object.Group{{Factory: func(string) any { return nil }}, groupOf(t, map[string]any{"a": new(int)})} {
			r := mapped(t, nodes[1], m.Ref(), got, opts...)
			got.Remove("a")
			addTo(t, got, map[string]any{"a": new(int)})
			syncs(t, r, object.Newest, object.First)
			holdsMembers(t, got, map[string]any{"a": 7})
		}
	}
}

func TestOnlyAndPushWorkOnAGroup(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	left, right := frame{}, frame{}
	sent := groupOf(t, map[string]any{"eye.left": &left, "eye.right": &right, "old": &frame{}})
	m := register(t, nodes[0], sent)
	got := &object.Group{Factory: func(string) any { return new(frame) }}
	pushed := make(chan error, 1)
	object.HandlePush(nodes[1], "scene", func(_ context.Context, p object.Pushed) error {
		pushed <- p.Decode(got)
		return nil
	})
	if err := m.Push(bounded(t), "scene", nodes[0].Peers()...); err != nil {
		t.Fatal(err)
	}
	if err := <-pushed; err != nil {
		t.Fatal(err)
	}
	r := mapped(t, nodes[1], m.Ref(), got, object.Held())
	left, right = frame{Number: 1, Title: "later"}, frame{Number: 2}
	sent.Remove("old")
	syncs(t, r, commit(t, m, object.Only("eye.left.Number", "old")), 2)
	holdsMembers(t, got, map[string]any{"eye.left": frame{Number: 1}, "eye.right": frame{}})
	if _, err := m.Commit(bounded(t), object.Only("eye.third")); err == nil || !strings.Contains(err.Error(), "eye.third") {
		t.Fatalf("an unknown member gave %v", err)
	}
}
