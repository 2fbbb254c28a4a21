package codec

import "unsafe"

// diffItems compares the elements of an array or slice that is not plain.
func (d *differ) diffItems(p *Plan, now slice, old unsafe.Pointer, s *scope) (bool, error) {
	if err := checkLength(2*uint64(now.len) + 3); err != nil {
		return false, err
	}
	was := p.shadow.items(old)
	d.bulk += now.len * p.elem.size
	first, common := 0, min(now.len, was.len)
	if s == nil {
		first = p.unchangedItems(now.data, was.data, 0, common, quickHops)
		if runs := p.findMoves(now, was, first); runs != nil {
			return true, d.diffMoved(p, now, old, runs)
		}
	}
	op := byte(opItems)
	if d.proposing {
		op = opMergeItems
	}
	list := pairList{start: d.open(op)}
	if d.proposing {
		d.length(was.len)
	}
	d.length(now.len)
	compared := []Range{{first, common}}
	if s != nil {
		compared = joinRanges(s.ranges, common)
	}
	for _, w := range compared {
		if err := d.changedItems(&list, p, now.data, was.data, w, s); err != nil {
			return false, err
		}
	}
	if now.len != was.len {
		if err := d.resizeItems(&list, p, now, (*slice)(old)); err != nil {
			return false, err
		}
	}
	d.close(list.start, operands[op]+2*list.pairs)
	return list.pairs > 0 || now.len != was.len, nil
}

func (d *differ) changedItems(list *pairList, p *Plan, now, was unsafe.Pointer, w Range, s *scope) error {
	for i := w.From; ; i++ {
		if i = p.unchangedItems(now, was, i, w.To, quickHops); i >= w.To {
			return nil
		}
		keyStart := len(d.B)
		d.length(i)
		changed, err := d.diff(p.elem, p.index(now, i), p.shadow.index(was, i), s.item(i))
		if err != nil {
			return atIndex(err, i)
		}
		d.pair(list, keyStart, changed)
	}
}

// addedItems sends the elements in w whole, and puts their shadows at dst.
func (d *differ) addedItems(list *pairList, p *Plan, now, dst unsafe.Pointer, w Range) error {
	for i := w.From; i < w.To; i++ {
		d.length(i)
		if err := d.add(p.elem, p.index(now, i), p.shadow.index(dst, i-w.From)); err != nil {
			return atIndex(err, i)
		}
		list.pairs++
	}
	return nil
}

func (d *differ) forgetItems(p *Plan, was unsafe.Pointer, w Range) {
	for i := w.From; i < w.To && p.refers; i++ {
		d.forget(p.elem, p.shadow.index(was, i))
	}
}

func (d *differ) resizeItems(list *pairList, p *Plan, now slice, old *slice) error {
	had := old.len
	if now.len < had {
		d.forgetItems(p, old.data, Range{now.len, had})
		d.later(func() { *old = p.shadow.resized(*old, now.len) })
		return nil
	}
	tail := p.shadow.makeItems(now.len-had, now.len-had)
	d.later(func() {
		*old = p.shadow.resized(*old, now.len)
		p.shadow.copyItems(p.shadow.index(old.data, had), tail.data, tail.len)
	})
	return d.addedItems(list, p, now.data, tail.data, Range{had, now.len})
}

// diffMoved writes an opMoves.
func (d *differ) diffMoved(p *Plan, now slice, old unsafe.Pointer, runs []move) error {
	was, items := p.shadow.items(old), p.shadow.makeItems(now.len, now.len)
	list := pairList{start: d.open(opMoves)}
	d.length(now.len)
	d.head(wireArray, 3*len(runs))
	for _, r := range runs {
		d.length(r.to)
		d.length(r.from)
		d.length(r.count)
		p.shadow.copyItems(p.shadow.index(items.data, r.to), p.shadow.index(was.data, r.from), r.count)
	}
	next := 0
	for _, r := range append(runs, move{to: now.len}) {
		if next < r.to {
			if err := d.addedItems(&list, p, now.data, p.shadow.index(items.data, next), Range{next, r.to}); err != nil {
				return err
			}
		}
		next = r.to + r.count
		if err := d.changedItems(&list, p, now.data, items.data, Range{r.to, next}, nil); err != nil {
			return err
		}
	}
	d.close(list.start, operands[opMoves]+2*list.pairs)
	next = 0
	for _, r := range append(bySource(runs), move{from: was.len}) {
		d.forgetItems(p, was.data, Range{next, r.from})
		next = r.from + r.count
	}
	d.setSlice(old, items)
	return nil
}
