package codec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// pointees are a replica's record of a graph. The master does not send types: a pointee gets
// that of the first pointer that refers to it, and stays encoded until there is one.
type pointees struct {
	byNumber map[uint64]*replicaPointee
	lent     map[unsafe.Pointer]*replicaPointee // those at an address that the application has chosen
	most     int                                // that byNumber has held
	pass     uint64                             // counts the messages

	// Of the message that is being read:
	last    *replicaPointee // that it has a record of
	added   []*replicaPointee
	saved   []saved  // undoes its changes to the others
	waiting []waiter // have just got an address
	gone    []*replicaPointee
}

// A replicaPointee is a pointee on a replica.
type replicaPointee struct {
	number  uint64
	plan    *Plan
	address unsafe.Pointer  // nil while nothing refers to it
	next    *replicaPointee // came after it in the last message, and may again
	encoded *encodedState   // until it has been decoded

	isNew            bool   // it came with the message that is being read
	listed, referred uint64 // the last messages that had a record of it, and a reference to it
}

type saved struct {
	pointee *replicaPointee
	was     replicaPointee
}

type waiter struct {
	pointee *replicaPointee
	lent    bool // its memory is the application's
}

func newPointees(p *Plan, root unsafe.Pointer) *pointees {
	t := &replicaPointee{plan: p, address: root, encoded: undescribed}
	return &pointees{byNumber: map[uint64]*replicaPointee{0: t}, lent: map[unsafe.Pointer]*replicaPointee{}, waiting: []waiter{{t, true}}}
}

// numbered returns the pointee with a number, and makes one that is yet to be described if there is none.
func (g *pointees) numbered(number uint64) *replicaPointee {
	t := g.byNumber[number]
	if t == nil {
		t = &replicaPointee{number: number, encoded: undescribed, isNew: true}
		g.byNumber[number], g.added = t, append(g.added, t)
	}
	return t
}

// listed is numbered for the next record of a message.
func (g *pointees) listed(number uint64) (*replicaPointee, error) {
	var t *replicaPointee
	if g.last != nil && g.last.next != nil && g.last.next.number == number && g.last.next.listed > 0 {
		t = g.last.next
	} else if t = g.numbered(number); g.last != nil {
		g.last.next = t
	}
	if t.listed == g.pass {
		return nil, corrupt("pointee %d comes twice", number)
	}
	t.listed, g.last = g.pass, t
	return t, nil
}

func (g *pointees) save(t *replicaPointee) {
	if !t.isNew {
		g.saved = append(g.saved, saved{t, *t})
	}
}

// expect makes room for the pointees of a first snapshot.
func (g *pointees) expect(n int) {
	if g.pass == 1 {
		root := g.byNumber[0]
		g.byNumber, g.added, g.waiting = make(map[uint64]*replicaPointee, n), make([]*replicaPointee, 0, n), slices.Grow(g.waiting, n)
		g.byNumber[0] = root
	}
}

func (g *pointees) place(t *replicaPointee, p *Plan, address unsafe.Pointer, lent bool) {
	g.save(t)
	t.plan, t.address, g.waiting = p, address, append(g.waiting, waiter{t, lent})
}

// rollBack and commit end a message. g may be nil.
func (g *pointees) rollBack() {
	if g == nil {
		return
	}
	for _, s := range slices.Backward(g.saved) {
		s.pointee.plan, s.pointee.address, s.pointee.encoded = s.was.plan, s.was.address, s.was.encoded
	}
	for _, t := range g.added {
		g.drop(t)
	}
	g.last, g.added, g.saved, g.waiting, g.gone = nil, nil, nil, nil, nil
}

func (g *pointees) commit() {
	if g == nil {
		return
	}
	g.most = max(g.most, len(g.byNumber))
	for _, t := range g.gone {
		g.drop(t)
	}
	for _, s := range g.saved {
		s.pointee.encoded.own()
	}
	for _, t := range g.added {
		t.isNew = false
		t.encoded.own()
	}
	for _, w := range g.waiting {
		if w.lent && w.pointee.address != nil {
			g.lent[w.pointee.address] = w.pointee
		}
	}
	if len(g.byNumber) < g.most/4 { // Go's maps never shrink
		g.byNumber, g.most = maps.Collect(maps.All(g.byNumber)), 0
	}
	g.last, g.added, g.saved, g.waiting, g.gone = nil, nil, nil, nil, nil
}

// drop empties t, as another's next may point to it.
func (g *pointees) drop(t *replicaPointee) {
	if delete(g.byNumber, t.number); g.lent[t.address] == t {
		delete(g.lent, t.address)
	}
	*t = replicaPointee{number: t.number}
}

// addresses is the inverse of byNumber.
type addresses map[visit]uint64

func (g *pointees) addresses() addresses {
	all := make(addresses, len(g.byNumber))
	for number, t := range g.byNumber {
		if t.address != nil {
			all[visit{plan: t.plan, target: t.address}] = number
		}
	}
	return all
}

func (all addresses) number(p *Plan, address unsafe.Pointer) (uint64, bool) {
	number, ok := all[visit{plan: p, target: address}]
	return number, ok
}

func (t *replicaPointee) blame(err error) error {
	if err == nil || t.plan == nil {
		return at(err, fmt.Sprintf("pointee %d", t.number))
	}
	return t.plan.blame(err)
}

// pointerTo is an address as the application holds it.
func (p *Plan) pointerTo(address unsafe.Pointer) any {
	return reflect.NewAt(p.typ, address).Interface()
}

// An encodedState is a value and the differences that followed it, which are applied only when that pays.
// A change makes a new one, so that it can be undone.
type encodedState struct {
	value    []byte // nil until a record has come
	deltas   []byte
	borrowed bool // value is part of the message
}

var undescribed = new(encodedState)

func (s *encodedState) own() {
	if s != nil && s.borrowed {
		s.value, s.borrowed = buffer.Clone(s.value), false
	}
}

func (s *encodedState) after(delta []byte) (*encodedState, error) {
	if s.value == nil {
		return nil, corrupt("a difference for a pointee that was never sent")
	}
	next := &encodedState{value: s.value, deltas: buffer.Append(s.deltas, delta)}
	if len(next.deltas) < len(next.value) {
		return next, nil
	}
	value, err := next.current()
	return &encodedState{value: value}, err
}

func (s *encodedState) current() ([]byte, error) {
	if len(s.deltas) == 0 {
		return s.value, nil
	}
	var doc node
	doc.set(&reader{s.value})
	for r := (reader{s.deltas}); len(r.b) > 0; {
		if err := doc.apply(&r); err != nil {
			return nil, err
		}
	}
	out := buffer.Get(doc.size())
	defer out.Release()
	doc.encode(writer{out})
	return buffer.Clone(out.B), validateAll(out.B, MaxDepth)
}
