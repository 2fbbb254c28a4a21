package codec

import "unsafe"

// graphSnapshot reads a graph's snapshot. What the replica has already is compared with it.
func (d *decoder) graphSnapshot() error {
	g := d.graph
	g.pass++
	numbers, n := g.addresses(), int(d.next().n)
	g.expect(n)
	for range n {
		t, err := d.record()
		if err != nil {
			return err
		}
		if value := d.skip(); t.encoded != nil {
			g.save(t)
			t.encoded = &encodedState{value: value, borrowed: true}
		} else if err := d.derive(t.plan, t.address, value, numbers); err != nil {
			return t.blame(err)
		}
	}
	for _, t := range g.byNumber {
		if t.listed != g.pass {
			g.gone = append(g.gone, t)
		}
	}
	return d.completeGraph()
}

// graphChange reads a graph's difference.
func (d *decoder) graphChange() error {
	g := d.graph
	g.pass++
	op, pairs, err := d.operation()
	if err == nil && op != opEntries {
		err = corrupt("not the difference of a graph")
	}
	for ; err == nil && pairs > 0; pairs-- {
		if d.atBatch() {
			err = d.patchBatch()
			continue
		}
		var t *replicaPointee
		if t, err = d.record(); err != nil {
			return err
		}
		if d.skipNil() {
			g.gone = append(g.gone, t)
		} else if err := d.patchPointee(t); err != nil {
			return t.blame(err)
		}
	}
	if err != nil {
		return err
	}
	return d.completeGraph()
}

// record reads the key of a pointee's record.
func (d *decoder) record() (*replicaPointee, error) {
	number, ok := d.reference()
	if !ok {
		return nil, corrupt("a graph has %v as a key", d.peek().kind)
	}
	return d.listed(number)
}

func (d *decoder) listed(number uint64) (*replicaPointee, error) {
	t, err := d.graph.listed(number)
	if err == nil {
		d.owner = owner{t.number, t.plan, t.address}
	}
	return t, err
}

func (d *decoder) patchPointee(t *replicaPointee) (err error) {
	if t.encoded == nil {
		return d.patch(t.plan, t.address)
	}
	delta := d.skip()
	d.graph.save(t)
	if value, ok := Replacement(delta); ok {
		t.encoded = &encodedState{value: value, borrowed: true}
	} else {
		t.encoded, err = t.encoded.after(delta)
	}
	return err
}

// completeGraph decodes the pointees that have got an address, which may give one to more, and checks the references.
func (d *decoder) completeGraph() error {
	g := d.graph
	for i := 0; i < len(g.waiting); i++ {
		if err := d.decodeWaiter(g.waiting[i]); err != nil {
			return g.waiting[i].pointee.blame(err)
		}
	}
	gone := map[*replicaPointee]bool{}
	for _, t := range g.gone {
		if t.number == 0 || t.referred == g.pass {
			return corrupt("a reference to pointee %d, which is gone", t.number)
		}
		if gone[t] = true; t.address != nil {
			d.owner = owner{t.number, t.plan, t.address}
			d.note(Removed)
		}
	}
	lent := map[unsafe.Pointer]bool{}
	for _, w := range g.waiting {
		if t := w.pointee; w.lent && t.number > 0 && t.plan.size > 0 {
			if other := g.lent[t.address]; lent[t.address] || other != nil && other.plan == t.plan && !gone[other] {
				return misfit("the master has two values where the replica has one %v; give each member a value of its own, or use a Factory", t.plan.typ)
			}
			lent[t.address] = true
		}
	}
	return nil
}

func (d *decoder) decodeWaiter(w waiter) error {
	t := w.pointee
	value, err := t.encoded.current()
	switch {
	case err != nil:
		return err
	case value == nil:
		return corrupt("a reference to pointee %d, which was never sent", t.number)
	case w.lent:
		err = t.plan.checkRelated(value)
	}
	if err != nil {
		return err
	}
	t.encoded, d.owner = nil, owner{t.number, t.plan, t.address}
	d.note(Added)
	d.reuse = false
	return d.valueFrom(value, t.plan, t.address, !w.lent)
}

// referent returns the pointee for a pointer to p's type. Its address is nil if it has none yet.
func (d *decoder) referent(p *Plan, number uint64) (*replicaPointee, error) {
	t := d.graph.numbered(number)
	if t.referred = d.graph.pass; t.address != nil && t.plan != p {
		return nil, misfit("the master's pointer is the same as one that is a *%v here, so it can't be a *%v", t.plan.typ, p.typ)
	}
	return t, nil
}

// refer sets the pointer at v.
func (d *decoder) refer(p *Plan, v unsafe.Pointer, number uint64) error {
	t, err := d.referent(p.elem, number)
	if err != nil {
		return err
	}
	if old := pointerAt(v); t.address == nil && d.graph.pass == 1 && d.keeps(p, old) {
		d.graph.place(t, p.elem, old, true)
	} else if t.address == nil {
		if err := d.spend(1, p.elem.size); err != nil {
			return err
		}
		d.graph.place(t, p.elem, p.elem.new(), false)
	}
	d.setPointer(v, t.address)
	return nil
}

// referMember makes a group's member a pointee.
func (d *decoder) referMember(m *member, number uint64) error {
	t, err := d.referent(m.plan, number)
	switch {
	case err != nil:
		return err
	case t.address == nil:
		d.graph.place(t, m.plan, m.ptr, true)
	case t.address == m.ptr:
	case m.added:
		return misfit("the replica has that pointee at another address already; leave this member to a Factory")
	default:
		m.ptr, m.value = t.address, m.plan.pointerTo(t.address)
	}
	return nil
}
