package codec

import (
	"slices"
	"unsafe"
)

// A graph is the shadow of a value whose pointers keep their identity: a flat list of its pointees,
// each with a shadow of its own. It is sent as a map from each one's number to its value.
type graph struct {
	pointees  []*pointee // by rising number, from the root
	committed int        // how many of them the version has; the others are the last Diff's
	released  int        // how many of them are gone
	byAddress map[*Plan]map[unsafe.Pointer]*pointee
	scanner   *scanner // once it is large
	next      uint64   // numbers are never used twice, so that a replica can skip versions

	// Of the last Diff:
	current *pointee // that is being compared
	edges   []edge
	dead    []*pointee
}

type pointee struct {
	plan       *Plan // nil once it is released
	live, copy unsafe.Pointer
	holder     *pointee // refers to it, on a way from the root; nil if it is not known who does
	number     uint64
	references int32 // to it
	suspicion  int32 // 0, or for a suspect 1 more than the references that suspects have to it
}

// An edge is a reference that has come (n is 1) or gone (-1).
type edge struct {
	from, to *pointee
	n        int32
}

func newGraph(p *Plan, v unsafe.Pointer) *graph {
	g := &graph{byAddress: map[*Plan]map[unsafe.Pointer]*pointee{}}
	g.refer(p, v)
	return g
}

// A struct and its first field have one address, so a pointee is known by its type too.
func (g *graph) find(p *Plan, address unsafe.Pointer) *pointee { return g.byAddress[p][address] }

func (g *graph) number(p *Plan, address unsafe.Pointer) (uint64, bool) {
	return g.find(p, address).number, true
}

func (g *graph) index(t *pointee) {
	if g.byAddress[t.plan] == nil {
		g.byAddress[t.plan] = map[unsafe.Pointer]*pointee{}
	}
	g.byAddress[t.plan][t.live] = t
}

// refer notes a new reference from the current pointee. What is new is copied later, so depth is no nesting.
func (g *graph) refer(p *Plan, address unsafe.Pointer) {
	t := g.find(p, address)
	if t == nil {
		t = &pointee{plan: p, live: address, copy: p.shadow.new(), holder: g.current, number: g.next}
		g.pointees, g.next = append(g.pointees, t), g.next+1
		g.index(t)
	}
	g.count(t, 1)
}

func (g *graph) unrefer(p *Plan, address unsafe.Pointer) { g.count(g.find(p, address), -1) }

func (g *graph) count(t *pointee, n int32) {
	if t.references += n; g.committed > 0 {
		g.edges = append(g.edges, edge{g.current, t, n})
	}
}

func (g *graph) isNew(t *pointee) bool {
	return g.committed < len(g.pointees) && t.number >= g.pointees[g.committed].number
}

// commit makes the last Diff the version.
func (g *graph) commit() {
	for _, t := range g.dead {
		delete(g.byAddress[t.plan], t.live)
		*t = pointee{number: t.number}
	}
	if g.released += len(g.dead); g.released > len(g.pointees)/4 {
		g.compact()
	}
	g.committed = len(g.pointees)
	g.forgetDiff()
}

// compact makes the maps anew too, as Go's never shrink.
func (g *graph) compact() {
	g.pointees = slices.Clone(slices.DeleteFunc(g.pointees, func(t *pointee) bool { return t.plan == nil }))
	clear(g.byAddress)
	for _, t := range g.pointees {
		g.index(t)
	}
	g.released = 0
}

// rollBack undoes the last Diff.
func (g *graph) rollBack() {
	for _, e := range g.edges {
		e.to.references -= e.n
	}
	for _, t := range g.dead {
		t.suspicion = 0
	}
	for _, t := range g.pointees[g.committed:] {
		delete(g.byAddress[t.plan], t.live)
		g.next--
	}
	clear(g.pointees[g.committed:])
	g.pointees = g.pointees[:g.committed]
	g.forgetDiff()
}

func (g *graph) forgetDiff() {
	g.current, g.dead = nil, nil
	if clear(g.edges); cap(g.edges) > len(g.pointees)/4+64 {
		g.edges = nil
	}
	g.edges = g.edges[:0]
}

func (e *encoder) graph(g *graph) error {
	e.numbers, e.depth = g, 1
	e.head(wireMap, g.committed-g.released)
	for _, t := range g.pointees[:g.committed] {
		if t.plan != nil {
			e.reference(t.number)
			if err := e.value(t.plan.shadow, t.copy); err != nil {
				return t.plan.blame(err)
			}
		}
	}
	return nil
}

func (g *graph) encodedSize() (size int) {
	for _, t := range g.pointees[:g.committed] {
		if t.plan != nil {
			size += 2*maxHead + t.plan.shadow.encodedSize(t.copy)
		}
	}
	return size
}
