package codec

import "unsafe"

// An entryList is the difference of a map or group in the making.
type entryList struct {
	pairList
	plan  *Plan
	old   *table
	gone  []int
	added *table
}

func (d *differ) diffEntries(p *Plan, v unsafe.Pointer, old *table, s *scope) (changed bool, err error) {
	l := entryList{pairList: pairList{start: d.open(opEntries)}, plan: p, old: old}
	if s == nil {
		err = d.allEntries(&l, v)
	} else {
		err = d.namedEntries(&l, s.keys)
	}
	if err != nil {
		return false, err
	}
	if l.gone != nil || l.added != nil {
		gone, added := l.gone, l.added
		d.later(func() { old.update(p.shadow, gone, added) })
	}
	return d.closeEntries(l.pairList), nil
}

func (d *differ) allEntries(l *entryList, v unsafe.Pointer) error {
	p, t := l.plan, l.old
	c := d.openCursor(p, v)
	defer c.close()
	t.pass++
	found, last := 0, -1
	for c.next() {
		key, err := d.keyAt(c)
		if err != nil {
			return err
		}
		i := t.findAfter(last, key)
		if i >= 0 {
			if t.entries[i].pass == t.pass {
				return p.errSameKey(key)
			}
			t.entries[i].pass, found, last = t.pass, found+1, i
			if p.elem.unchanged(c.elem, p.shadow.index(t.items.data, i), quickHops) {
				continue
			}
		}
		noted := len(d.writes)
		if err := d.diffEntry(l, key, i, c.elem, nil); err != nil {
			return err
		}
		if len(d.writes) > noted && p.elem.kind.inPlace() { // the journal may read it
			c.keepElem()
		}
	}
	for i := 0; found+len(l.gone) < len(t.entries); i++ {
		if t.entries[i].pass != t.pass {
			d.deleteEntry(l, i)
		}
	}
	return nil
}

func (d *differ) namedEntries(l *entryList, keys map[string]keyScope) error {
	for _, key := range sortedNames(keys) {
		if i, k := l.old.find(key), keys[key]; k.elem != nil {
			if err := d.diffEntry(l, key, i, k.elem, k.scope); err != nil {
				return err
			}
		} else if i >= 0 {
			d.deleteEntry(l, i)
		}
	}
	return nil
}

// diffEntry compares an element with the table's at position i, which is -1 for a new key.
func (d *differ) diffEntry(l *entryList, key string, i int, elem unsafe.Pointer, s *scope) (err error) {
	p, keyStart, changed := l.plan, len(d.B), true
	d.key(p, key)
	start := len(d.B)
	switch {
	case i >= 0:
		changed, err = d.diff(p.elem, elem, p.shadow.index(l.old.items.data, i), s)
		if d.proposing && p.kind == kindMap && err == nil && changed {
			d.proposeUpdate(start)
		}
	case l.added != nil && !p.key.simpleKey() && l.added.find(key) >= 0:
		return p.errSameKey(key)
	// A new -0.0 must not build on the 0.0 that it replaces.
	case d.proposing && p.kind == kindMap && !p.key.mayHoldFloat() && d.proposeCreation(p.elem, elem):
	default:
		if l.added == nil {
			l.added = new(table)
		}
		err = d.add(p.elem, elem, l.added.add(p.shadow, p.keepKey(key)))
	}
	if err != nil {
		return p.atKey(err, key)
	}
	d.pair(&l.pairList, keyStart, changed)
	return nil
}

func (d *differ) deleteEntry(l *entryList, i int) {
	d.key(l.plan, l.old.entries[i].key)
	d.null()
	d.forget(l.plan.elem, l.plan.shadow.index(l.old.items.data, i))
	l.gone, l.pairs = append(l.gone, i), l.pairs+1
}
