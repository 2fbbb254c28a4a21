package codec

import "github.com/collage/collage/internal/encoding/buffer"

// apply applies the next difference of r.
func (n *node) apply(r *reader) error {
	op, pairs, err := r.operation()
	if err != nil {
		return err
	}
	if op == opReplace {
		n.set(r)
		return nil
	}
	return n.edit(r, op, pairs)
}

func (n *node) edit(r *reader, op, pairs int) error {
	if n.branch == nil && (&reader{n.data}).peek().kind >= wireArray {
		n.split(&reader{n.data})
	}
	switch {
	case op == opMoves && n.is(wireArray):
		return n.editMoved(r, pairs)
	case op == opEntries && n.is(wireMap):
		return n.editEntries(r, pairs)
	case op == opItems && n.is(wireArray):
		return n.editItems(r, pairs)
	case op == opRanges && n.is(wireBinary) && string(r.skip()) == n.desc:
		return n.editRanges(r, pairs)
	default:
		return diverged("the difference is for another kind of value")
	}
}

func (n *node) editEntries(r *reader, pairs int) error {
	next := 0
	for range pairs {
		key := r.skip()
		i := n.find(view(key), next)
		if r.skipNil() {
			if i >= 0 {
				n.remove(i)
			}
			continue
		}
		if i < 0 {
			i = n.insert(buffer.String(key))
		}
		if err := n.entries[i].apply(r); err != nil {
			return atKey(err, key)
		}
		next = i + 1
	}
	return nil
}

func (n *node) editItems(r *reader, pairs int) error {
	length, err := r.length()
	if err != nil {
		return err
	}
	if length < len(n.items) {
		buffer.Clear(n.items[length:])
		n.items = n.items[:length]
	}
	for range pairs {
		i, err := r.length()
		if err != nil {
			return err
		}
		if i > len(n.items) || i >= length {
			return corrupt("index %d is out of order or range", i)
		}
		if i == len(n.items) {
			n.items = append(buffer.Reserve(n.items, 1), nilNode())
		}
		if err := n.items[i].apply(r); err != nil {
			return atIndex(err, i)
		}
	}
	if len(n.items) < length {
		return diverged("the slice is shorter than the difference expects")
	}
	return nil
}

func (n *node) editMoved(r *reader, pairs int) error {
	length, err := r.length()
	if err != nil {
		return err
	}
	moves, added, err := r.moves(len(n.items), length, pairs)
	if err != nil {
		return err
	}
	items := make([]node, length)
	for _, m := range moves {
		buffer.Move(items[m.to:m.to+m.count], n.items[m.from:])
	}
	err = r.movedItems(moves, length, added, pairs, func(i int, isNew bool) error {
		if isNew {
			items[i] = nilNode()
		}
		return items[i].apply(r)
	})
	if err == nil {
		n.items = items
	}
	return err
}

func (n *node) editRanges(r *reader, pairs int) error {
	size, err := r.length()
	if err != nil {
		return err
	}
	if err := r.checkRanges(pairs, 1, len(n.data), size); err != nil {
		return err
	}
	if size > len(n.data) {
		n.data = buffer.Reserve(n.data, size-len(n.data))[:size] // the ranges fill it
	} else if size < len(n.data) {
		n.hold(n.data[:size])
	}
	for range pairs {
		offset, data := r.nextRange()
		buffer.Move(n.data[offset:], data)
	}
	return nil
}
