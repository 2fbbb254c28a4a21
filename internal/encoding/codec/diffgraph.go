package codec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A record is a pointee's pair in a difference, or why it has none.
type record struct {
	pointee *pointee
	start   int
	err     error
}

// copyGraph fills a new graph.
func (d *differ) copyGraph() error {
	g := d.graph
	for i := 0; i < len(g.pointees); i++ {
		t := g.pointees[i]
		g.current, d.depth = t, 1
		if err := d.copy(t.plan, t.live, t.copy); err != nil {
			return t.plan.blame(err)
		}
	}
	g.commit()
	return nil
}

// diffGraph compares the pointees one by one, without following a pointer. So it also looks at those that
// the value has just lost, and leaves them out afterwards.
func (d *differ) diffGraph(focus *Focus) (changed bool, err error) {
	g := d.graph
	start := d.open(opEntries)
	if focus == nil {
		d.scan()
	} else {
		scopes, err := d.focus(focus)
		if err != nil {
			return false, err
		}
		for _, t := range slices.SortedFunc(maps.Keys(scopes), func(a, b *pointee) int { return cmp.Compare(a.number, b.number) }) {
			if s := scopes[t]; s != nil {
				d.diffPointee(t, s)
			} else if v := t.judge(true); v != unaltered {
				d.take(t, v)
			}
		}
	}
	d.diffSmallBatches()
	for i := g.committed; i < len(g.pointees); i++ {
		d.diffPointee(g.pointees[i], nil)
	}
	g.collect(&d.journal)
	list := pairList{start: start}
	if list.pairs, err = d.dropDeadRecords(); err != nil {
		return false, err
	}
	d.writeBatches(&list)
	for _, t := range g.dead {
		if !g.isNew(t) {
			d.reference(t.number)
			d.null()
			list.pairs++
		}
	}
	return d.closeEntries(list), nil
}

func (d *differ) diffPointee(t *pointee, s *scope) {
	g, r, noted := d.graph, record{pointee: t, start: len(d.B)}, len(d.writes)
	g.current, d.depth = t, 1
	d.reference(t.number)
	changed := true
	if g.isNew(t) {
		r.err = d.add(t.plan, t.live, t.copy)
	} else {
		changed, r.err = d.diff(t.plan, t.live, t.copy, s)
	}
	if r.err != nil { // it counts only if the pointee is still part of the value
		d.unwind(1)
		d.truncate(noted)
	}
	if r.err != nil || !changed {
		d.B = d.B[:r.start]
	}
	if r.err != nil || changed {
		d.records = append(d.records, r)
	}
}

// dropDeadRecords counts the others, or returns the first of their errors.
func (d *differ) dropDeadRecords() (kept int, err error) {
	records, gap := d.records, 0
	for i, r := range records {
		end := len(d.B)
		if i+1 < len(records) {
			end = records[i+1].start
		}
		switch {
		case r.pointee.suspicion > 0:
			gap += end - r.start
			continue
		case r.err != nil:
			return 0, r.pointee.plan.blame(r.err)
		case gap > 0:
			buffer.Move(d.B[r.start-gap:], d.B[r.start:end])
		}
		kept++
	}
	d.B = d.B[:len(d.B)-gap]
	return kept, nil
}

// scopes says what to compare of each pointee.
type scopes map[*pointee]*scope

func (all scopes) add(t *pointee, s *scope) {
	if mine, ok := all[t]; ok {
		s = mine.merge(s)
	}
	all[t] = s
}

func (d *differ) focus(focus *Focus) (scopes, error) {
	if focus.delta != nil {
		return d.editedPointees(focus), nil
	}
	all, root := scopes{}, d.graph.pointees[0]
	for _, part := range focus.Parts {
		r := resolver{Part: part, differ: d, scopes: all, trail: []*pointee{root}}
		s, err := r.scope(place{root.plan, root.live, root.copy})
		if err != nil {
			return nil, err
		}
		all.add(root, s)
	}
	for _, pointer := range focus.Touched {
		v := reflect.ValueOf(pointer)
		if !v.IsValid() {
			continue
		}
		p, err := d.graph.pointeePlan(v.Type())
		if err != nil {
			return nil, err
		}
		if t := d.graph.find(p, v.UnsafePointer()); t != nil { // else it is new, or no longer part of the value
			all.add(t, nil)
		}
	}
	return all, nil
}

// pointeePlan refuses a type that is none of the graph's pointers, such as a pointer to a field.
func (g *graph) pointeePlan(t reflect.Type) (*Plan, error) {
	if t.Kind() == reflect.Pointer {
		p, err := planFor(t.Elem(), true)
		if err == nil && (g.byAddress[p] != nil || registrationOf(t).typ != nil || g.mayPointTo(p)) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("the option Touched takes the graph's own pointers, and it has none of type %v", t)
}

func (g *graph) mayPointTo(pointee *Plan) bool {
	seen := map[*Plan]bool{}
	for p := range g.byAddress {
		if p.contains(seen, func(p *Plan) bool { return p.kind == kindReference && p.elem == pointee }) {
			return true
		}
	}
	return false
}
