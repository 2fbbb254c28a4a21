package codec

import "github.com/collage/collage/internal/encoding/buffer"

// The functions here find the scope that a difference has written to, once a replica has checked and
// applied it. Where they are not sure, they give nil, which is all.

// editedPointees also lists in the focus the numbers that the shadow lacks.
func (d *differ) editedPointees(focus *Focus) scopes {
	all, r := scopes{}, reader{focus.delta}
	_, pairs, _ := r.operation()
	for range pairs {
		if r.atBatch() {
			d.editedBatch(&r, all)
			continue
		}
		number, _ := r.reference()
		if t, delta := d.graph.numbered(number), r.skip(); t == nil {
			focus.added = append(focus.added, number)
		} else if !(&reader{delta}).skipNil() {
			all[t] = d.edited(place{t.plan, t.live, t.copy}, delta)
		}
	}
	return all
}

func (d *differ) editedBatch(r *reader, all scopes) {
	b, _ := r.batch()
	var plan *Plan
	var s *scope // is the same for all of one type
	for number, element := range b.all() {
		t := d.graph.numbered(number)
		if t == nil {
			continue
		}
		if t.plan != plan {
			delta := buffer.Get(0)
			b.shape.difference(writer{delta}, element)
			plan, s = t.plan, d.edited(place{t.plan, t.live, t.copy}, delta.B)
			delta.Release()
		}
		all[t] = s
	}
}

func (d *differ) edited(pl place, delta []byte) *scope {
	p, r := pl.plan, reader{delta}
	op, pairs, err := r.operation()
	switch {
	case err != nil || op == opReplace || pl.v == nil || pl.old == nil:
		return nil
	case p.kind == kindPointer, p.kind == kindInterface:
		in, err := pl.inside()
		if err != nil || in.old == nil {
			return nil
		}
		if p.kind == kindInterface && (*box)(pl.old).of.tag != "" {
			if op != opEntries || pairs != 1 {
				return nil
			}
			r.skip()
			delta = r.skip()
		}
		return d.edited(in, delta)
	case op == opEntries && p.kind == kindStruct:
		return d.editedFields(pl, &r, pairs)
	case p.kind != kindMap && p.kind != kindGroup && !p.isList(), !p.editable(pl.v, pl.old):
		return nil
	case op == opEntries && !p.isList() && p.key.simpleKey():
		return d.editedEntries(pl, &r, pairs)
	case op == opItems && p.isList():
		return d.editedItems(pl, &r, pairs)
	case op == opRanges && p.raw != nil && view(r.skip()) == p.raw.desc:
		return editedRanges(&r, pairs, p.raw.size)
	default:
		return nil
	}
}

func (d *differ) editedFields(pl place, r *reader, pairs int) *scope {
	s := &scope{fields: make(map[int]*scope, pairs)}
	for range pairs {
		name, _ := (&reader{r.skip()}).str()
		i := pl.plan.lookup(name, 0)
		if i < 0 {
			return nil
		}
		s.fields[i] = d.edited(pl.field(i), r.skip())
	}
	return s
}

func (d *differ) editedEntries(pl place, r *reader, pairs int) *scope {
	p, t := pl.plan, *(**table)(pl.old)
	c := p.newCursor()
	defer c.close()
	s := &scope{keys: make(map[string]keyScope, pairs)}
	for range pairs {
		if p.key.Decode(r.skip(), c.key) != nil {
			return nil
		}
		key, err := d.keyAt(c)
		if err != nil {
			return nil
		}
		entry := place{plan: p.elem, v: p.elemAt(pl.v, c.keyValue)}
		if i := t.find(key); i >= 0 {
			entry.old = p.shadow.index(t.items.data, i)
		}
		key = p.keepKey(key)
		s.keys[key] = keyScope{entry.v, d.edited(entry, r.skip())}
	}
	return s
}

func (d *differ) editedItems(pl place, r *reader, pairs int) *scope {
	r.skip() // the length, which is always compared
	s := &scope{items: make(map[int]*scope, pairs)}
	for range pairs {
		i, _ := r.length()
		s.ranges, s.items[i] = append(s.ranges, Range{i, i + 1}), d.edited(pl.item(i), r.skip())
	}
	return s
}

func editedRanges(r *reader, pairs, unit int) *scope {
	r.skip()
	s := new(scope)
	for range pairs {
		offset, data := r.nextRange()
		s.ranges = append(s.ranges, Range{offset / unit, (offset + len(data)) / unit})
	}
	return s
}
