package main

import (
	"fmt"
	"hash/crc32"
	"slices"
)

// A sceneValue is a tree or a map of nodes.
type sceneValue struct {
	Root   *sceneNode
	ByName map[string]*sceneNode
}

type sceneNode struct {
	Name     string
	Matrix   [16]float32
	Parent   *sceneNode // only in a Graph
	Children []*sceneNode
}

const groupSize = 100

func newScene(r sceneRun) *sceneValue {
	s := new(sceneValue)
	if r.Map {
		s.ByName = map[string]*sceneNode{}
		for i := range r.Nodes {
			n := &sceneNode{Name: fmt.Sprint("node ", i)}
			s.ByName[n.Name] = n
		}
		return s
	}
	add := func(parent *sceneNode, name string) *sceneNode {
		n := &sceneNode{Name: name}
		if parent.Children = append(parent.Children, n); r.Graph {
			n.Parent = parent
		}
		return n
	}
	s.Root = new(sceneNode)
	for i := range r.Nodes / groupSize {
		group := add(s.Root, fmt.Sprint(i))
		for j := range groupSize - 1 {
			add(group, fmt.Sprint(i, "/", j))
		}
	}
	return s
}

// nodes lists all but the root.
func (s *sceneValue) nodes() (all []*sceneNode) {
	for _, n := range s.ByName {
		all = append(all, n)
	}
	for i := 0; s.Root != nil && i < len(s.Root.Children); i++ {
		all = append(append(all, s.Root.Children[i]), s.Root.Children[i].Children...)
	}
	return all
}

// edit makes a frame's change, and returns the nodes that it has changed unless that is all.
func (s *sceneValue) edit(r sceneRun, nodes []*sceneNode, frame int) []any {
	scattered := func(n int) int { return int(int64(frame) * 2_654_435_761 % int64(n)) }
	switch {
	case r.All:
		for _, n := range nodes {
			n.Matrix[12], n.Matrix[13] = float32(frame+1), n.Matrix[12]
			if r.Turn {
				n.Matrix[0], n.Matrix[5], n.Matrix[10] = n.Matrix[12], n.Matrix[12], n.Matrix[12]
			}
		}
		return nil
	case r.Move:
		groups := s.Root.Children
		at := scattered(len(groups))
		from, to := groups[at], groups[(at+1)%len(groups)]
		n := from.Children[len(from.Children)/2]
		from.Children = slices.DeleteFunc(from.Children, func(other *sceneNode) bool { return other == n })
		to.Children, n.Parent = slices.Insert(to.Children, len(to.Children)/2, n), to
		return []any{from, to, n}
	default:
		n := nodes[scattered(len(nodes))]
		n.Matrix[12]++
		return []any{n}
	}
}

func (s *sceneValue) sum() (sum uint32) {
	for _, n := range s.nodes() {
		text := fmt.Appendln(nil, n.Name, n.Matrix[0], n.Matrix[12], n.Matrix[13], len(n.Children))
		if n.Parent != nil {
			text = append(text, n.Parent.Name...)
		}
		sum += crc32.ChecksumIEEE(text)
	}
	return sum
}

// The rest is what one would write by hand to keep a copy of these types current.

func (s *sceneValue) clone() *sceneValue {
	twin := &sceneValue{ByName: map[string]*sceneNode{}}
	for name, n := range s.ByName {
		twin.ByName[name] = n.clone()
	}
	if s.Root != nil {
		twin.Root = s.Root.clone()
	}
	return twin
}

func (n *sceneNode) clone() *sceneNode {
	twin := &sceneNode{Name: n.Name, Matrix: n.Matrix}
	for _, child := range n.Children {
		copied := child.clone()
		if twin.Children = append(twin.Children, copied); child.Parent != nil {
			copied.Parent = twin
		}
	}
	return twin
}

func (s *sceneValue) copyTo(twin *sceneValue) {
	for name, n := range s.ByName {
		n.copyTo(twin.ByName[name])
	}
	if s.Root != nil {
		s.Root.copyTo(twin.Root)
	}
}

func (n *sceneNode) copyTo(twin *sceneNode) {
	if n.Name != twin.Name {
		twin.Name = n.Name
	}
	if n.Matrix != twin.Matrix {
		twin.Matrix = n.Matrix
	}
	if len(n.Children) != len(twin.Children) {
		*twin = *n.clone()
		return
	}
	for i, child := range n.Children {
		child.copyTo(twin.Children[i])
	}
}
