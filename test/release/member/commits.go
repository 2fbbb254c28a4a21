package main

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/collage/collage/object"
)

type scene struct {
	Frame  int
	Title  string
	Points []point
	Labels map[string]int
	Pixels []byte
}

type point struct{ X, Y, Z float32 }

const (
	smallFrames = 50
	largeFrames = 4
	pixelBytes  = 2 << 20
)

// advance changes a scene as the application does. Tiles do the same to know what to expect.
func (s *scene) advance() {
	s.Frame++
	s.Title = fmt.Sprint("frame ", s.Frame)
	s.Points = append(s.Points, point{float32(s.Frame), 1, 2})
	s.Points[s.Frame/2].Y++
	s.Labels[s.Title] = s.Frame
	delete(s.Labels, fmt.Sprint("frame ", s.Frame-3))
	switch {
	case s.Frame <= smallFrames:
		s.Pixels[s.Frame*100]++
	case s.Frame <= smallFrames+largeFrames:
		s.Pixels = noise(s.Frame, pixelBytes)
	default: // compresses, and shrinks
		s.Pixels = bytes.Repeat([]byte(s.Title), pixelBytes/16)
		s.Points = s.Points[:5]
	}
}

func newScene() *scene {
	return &scene{Points: []point{{1, 2, 3}}, Labels: map[string]int{"start": 0}, Pixels: noise(0, 100<<10)}
}

func (a *app) commits() {
	s := newScene()
	master := must(object.Register(a.node, s, object.Name("scene")))
	commit := func() {
		s.advance()
		equal(must(master.Commit(a.ctx)), object.First+object.Version(s.Frame))
	}
	grouped := len(a.node.Stats().Groups) > 0
	a.meet()
	a.until(func() bool { return !grouped || a.node.Stats().Groups[0].Peers == tileCount })
	for range smallFrames {
		commit()
	}
	a.meet()

	// On a busy machine some may fall back to the links.
	carried := 0
	for range largeFrames {
		links, group := a.sent()
		commit()
		a.meet()
		if l, g := a.sent(); l-links < pixelBytes/4 && g-group > pixelBytes*9/10 {
			carried++
		}
	}
	equal(carried > 0, grouped)
	fmt.Println("the group carried", carried, "large commits")
	commit()
	a.meet()

	info := named(must(object.List(a.ctx, a.node)), "scene")
	equal(info.Ref, master.Ref())
	equal(versions(info), map[string]object.Version{"tile0": master.Version(), "tile1": master.Version()})
	a.meet()
}

func (a *app) sent() (links, group uint64) {
	stats := a.node.Stats()
	for _, p := range stats.Peers {
		links += p.BytesSent
	}
	for _, g := range stats.Groups {
		group += g.BytesSent
	}
	return links, group
}

func (t *tile) commits() {
	got, want := new(scene), newScene()
	replica := must(object.Map(t.ctx, t.node, object.Named("scene"), got))
	equal(got, want)
	t.meet()
	for want.Frame <= smallFrames+largeFrames {
		want.advance()
		equal(must(replica.Sync(t.ctx, object.Next)), object.First+object.Version(want.Frame))
		equal(got, want)
		if want.Frame >= smallFrames {
			t.meet()
		}
	}

	fetched := new(scene)
	info := named(must(object.ListPeer(t.ctx, t.app)), "scene")
	equal(info.Ref, replica.Ref())
	equal(versions(info), map[string]object.Version{"tile0": replica.Version(), "tile1": replica.Version()})
	t.meet()
	equal(must(object.Fetch(t.ctx, t.node, object.Named("scene"), fetched)), replica.Version())
	equal(fetched, want)
}

func named(list []object.Info, name string) object.Info {
	i := slices.IndexFunc(list, func(info object.Info) bool { return info.Ref.Name == name })
	if i < 0 {
		fail("%q is not in %v", name, list)
	}
	return list[i]
}

func versions(info object.Info) map[string]object.Version {
	byNode := map[string]object.Version{}
	for _, r := range info.Replicas {
		byNode[r.Name] = r.Version
	}
	return byNode
}
