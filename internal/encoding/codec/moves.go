package codec

import (
	"cmp"
	"slices"
	"unsafe"
)

// A move takes count elements of a slice from one index to another, which may be the same.
type move struct{ to, from, count int }

func addMove(moves []move, m move) []move {
	if n := len(moves) - 1; n >= 0 && moves[n].to+moves[n].count == m.to && moves[n].from+moves[n].count == m.from {
		moves[n].count += m.count
	} else if m.count > 0 {
		moves = append(moves, m)
	}
	return moves
}

func bySource(moves []move) []move {
	return slices.SortedFunc(slices.Values(moves), func(a, b move) int { return cmp.Compare(a.from, b.from) })
}

// findMoves matches the elements of a graph's slice with its shadow's, of which those before first are
// unchanged. It returns nil if none has moved. Elements are known by their first reference; without one,
// only a single insertion or removal is found.
func (p *Plan) findMoves(now, was slice, first int) []move {
	if !p.graph || p.kind != kindSlice || first == min(now.len, was.len) {
		return nil
	}
	end, oldEnd := now.len, was.len
	if end == oldEnd {
		for first < end && p.identityAt(now, first) == p.shadow.identityAt(was, first) {
			first++
		}
		if first == end {
			return nil
		}
	}
	for end > first && oldEnd > first && p.elem.unchanged(p.index(now.data, end-1), p.shadow.index(was.data, oldEnd-1), quickHops) {
		end, oldEnd = end-1, oldEnd-1
	}
	m := matcher{plan: p.shadow, was: was, window: Range{first, oldEnd}, used: make([]bool, oldEnd-first)}
	moves := addMove(nil, move{count: first})
	for i, next := first, first; i < end; i++ {
		if from := m.match(p.identityAt(now, i), next, i); from >= 0 {
			moves, next = addMove(moves, move{i, from, 1}), from+1
		}
	}
	moves = addMove(moves, move{end, oldEnd, now.len - end})
	if !slices.ContainsFunc(moves, func(m move) bool { return m.to != m.from }) {
		return nil
	}
	return moves
}

// A matcher gives out each element in a window of a shadow's slice once.
type matcher struct {
	plan   *Plan
	was    slice
	window Range
	used   []bool
	index  map[unsafe.Pointer]int // made when the guesses first fail
}

// match returns an element with that identity, or -1. It prefers the guesses.
func (m *matcher) match(identity unsafe.Pointer, guesses ...int) int {
	for _, i := range guesses {
		if i < m.window.To && !m.used[i-m.window.From] && m.plan.identityAt(m.was, i) == identity {
			m.used[i-m.window.From] = true
			return i
		}
	}
	if identity == nil {
		return -1
	}
	if m.index == nil {
		m.index = make(map[unsafe.Pointer]int, len(m.used))
		for i := m.window.To - 1; i >= m.window.From; i-- {
			m.index[m.plan.identityAt(m.was, i)] = i
		}
	}
	i, ok := m.index[identity]
	if !ok || m.used[i-m.window.From] {
		return -1
	}
	m.used[i-m.window.From] = true
	return i
}

func (p *Plan) identityAt(s slice, i int) unsafe.Pointer { return p.elem.identity(p.index(s.data, i)) }

// identity is the first reference that lies in place in a value or its shadow, or nil.
func (p *Plan) identity(v unsafe.Pointer) unsafe.Pointer {
	switch p.kind {
	case kindReference:
		return pointerAt(v)
	case kindInterface, kindBox:
		if c, plan, held, _ := p.unbox(v); c != nil && c.plan.refers { // whoever encodes it gets the error
			return plan.identity(held)
		}
	case kindStruct:
		for i := range p.fields {
			if found := p.fields[i].plan.identity(p.fields[i].in(v)); found != nil {
				return found
			}
		}
	default:
	}
	return nil
}

// moves reads the runs of an opMoves that takes a slice from had elements to n, and counts those that are new.
func (r *reader) moves(had, n, pairs int) (moves []move, added int, err error) {
	t, added := r.next(), n
	if t.kind != wireArray || t.n%3 != 0 {
		return nil, 0, corrupt("no list of moves")
	}
	for next := 0; len(moves) < int(t.n/3); {
		var m move
		for _, field := range []*int{&m.to, &m.from, &m.count} {
			if *field, err = r.length(); err != nil {
				return nil, 0, err
			}
		}
		if m.to < next || m.count == 0 || m.count > n-m.to {
			return nil, 0, corrupt("a move to %d is out of order or range", m.to)
		}
		if m.count > had-m.from {
			return nil, 0, diverged("the slice is shorter than the difference expects")
		}
		moves, next, added = append(moves, m), m.to+m.count, added-m.count
	}
	next := 0
	for _, m := range bySource(moves) {
		if m.from < next {
			return nil, 0, corrupt("element %d is moved twice", m.from)
		}
		next = m.from + m.count
	}
	if added > pairs {
		return nil, 0, corrupt("%d new elements are missing", added-pairs)
	}
	return moves, added, nil
}

// movedItems reads the pairs of an opMoves, and calls f at each difference. It sees to it that all that is new comes.
func (r *reader) movedItems(moves []move, n, added, pairs int, f func(i int, isNew bool) error) error {
	next := 0
	for range pairs {
		i, err := r.length()
		if err != nil {
			return err
		}
		if i < next || i >= n {
			return corrupt("index %d is out of order or range", i)
		}
		for len(moves) > 0 && moves[0].to+moves[0].count <= i {
			moves = moves[1:]
		}
		isNew := len(moves) == 0 || i < moves[0].to
		if err := f(i, isNew); err != nil {
			return atIndex(err, i)
		}
		if next = i + 1; isNew {
			added--
		}
	}
	if added > 0 {
		return corrupt("%d new elements are missing", added)
	}
	return nil
}
