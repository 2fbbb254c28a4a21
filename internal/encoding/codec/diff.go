package codec

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// diff appends the difference from n to *v. If it reports no change, the caller takes back
// whatever was appended, along with the key or index that it wrote before.
func (e *encoder) diff(p *Plan, v unsafe.Pointer, n *node) (changed bool, err error) {
	switch {
	case p.kind.scalar():
		e.Grow(len(replacePrefix) + maxHead)
		start := len(e.B) + len(replacePrefix)
		e.B = appendScalar(append(e.B, replacePrefix...), p.kind, p.size, load(v, p.size))
		return n.branch != nil || string(e.B[start:]) != string(n.data), nil
	case p.kind == kindTime:
	case p.kind == kindString:
		return e.diffText(*(*string)(v), n)
	case p.kind == kindCoder:
		return e.diffCoded(p, v, n)
	case p.kind == kindOpaque && n.branch == nil && !n.isNil() && buffer.Equal(n.data, bytesOf(string(*(*Opaque)(v)))):
		return false, nil
	case e.proposing && e.indivisible(p, v, n):
	case e.proposing && e.proposeAroundNil(p, v, n):
		return true, nil
	case p.isNil(v):
	case p.raw != nil:
		if n.is(wireBinary) && n.desc == p.raw.desc {
			return e.diffRaw(p.raw, p.items(v), n.data)
		}
	case p.kind == kindRecords:
		if r := (*Records)(v); n.is(wireBinary) && n.desc == r.desc {
			return e.diffPacked(r.desc, r.size, r.data, n.data)
		}
	case p.kind == kindAny:
		switch x := (*(*any)(v)).(type) {
		case string:
			return e.diffText(x, n)
		case nil, float64, int64:
		default:
			if p, v, err = unbox(x); err != nil {
				return false, err
			}
			was := e.boxed
			e.boxed = true
			changed, err = e.diff(p, v, n)
			e.boxed = was
			return changed, err
		}
	case p.kind == kindPointer,
		n.is(wireMap) && (p.kind == kindStruct || p.kind == kindMap || p.kind == kindGroup),
		n.is(wireArray) && (p.kind == kindArray || p.kind == kindSlice):
		return e.diffComposite(p, v, n)
	}
	start := len(e.B) + len(replacePrefix)
	if err := e.replace(p, v); err != nil {
		return false, err
	}
	return !n.equal(&reader{e.B[start:]}), nil
}

// diffText writes nothing for an unchanged string. The buffer would stay as large as the
// longest, and may be kept with a change of a few bytes.
func (e *encoder) diffText(s string, n *node) (changed bool, err error) {
	if n.holdsText(s) {
		return false, nil
	}
	e.verbatim(replacePrefix)
	return true, e.text(wireString, s)
}

func (e *encoder) replace(p *Plan, v unsafe.Pointer) error {
	e.verbatim(replacePrefix)
	return e.value(p, v)
}

// plainlySame settles the commonest case, an unchanged number or string, without writing.
func plainlySame(p *Plan, v unsafe.Pointer, n *node) bool {
	if p.kind > kindString || n.branch != nil {
		return false
	}
	var scratch [maxHead]byte
	if p.kind != kindString {
		return string(appendScalar(scratch[:0], p.kind, p.size, load(v, p.size))) == string(n.data)
	}
	return n.holdsText(*(*string)(v))
}

func (e *encoder) diffComposite(p *Plan, v unsafe.Pointer, n *node) (changed bool, err error) {
	if err := e.enter(p, v); err != nil {
		return false, err
	}
	switch p.kind {
	case kindPointer:
		changed, err = e.diff(p.elem, *(*unsafe.Pointer)(v), n)
	case kindStruct:
		changed, err = e.diffFields(p, v, n.branch)
	case kindGroup:
		changed, err = e.diffGroup(p.groupAt(v).members, n.branch)
	case kindMap:
		changed, err = e.diffEntries(p, v, n.branch)
	default:
		s := p.items(v)
		changed, err = e.diffItems(p, s, n.items, span{0, s.len})
	}
	if err == nil {
		e.leave(p)
	}
	return changed, err
}

// A pairList is a difference in the making: keys or indexes, each with its own difference.
type pairList struct {
	start int
	pairs int
}

// pair completes a pair whose key was written from keyStart on, or takes it back.
// A nil old means that the key is new.
func (e *encoder) pair(list *pairList, keyStart int, p *Plan, v unsafe.Pointer, old *node) (err error) {
	changed := true
	if old == nil {
		err = e.replace(p, v)
	} else {
		changed, err = e.diff(p, v, old)
	}
	switch {
	case err != nil:
	case changed, old == &absentKey, old == &omittedField:
		list.pairs++
	default:
		e.B = e.B[:keyStart]
	}
	return err
}

// An entryList is a pairList for a struct or map, which also learns what keys are gone.
type entryList struct {
	pairList
	old   *branch
	found int
	next  int
}

func (e *encoder) openEntries(old *branch) entryList {
	old.pass++
	return entryList{pairList: pairList{start: e.open(opEntries)}, old: old}
}

// visit notes that the value has a key, and returns what the shadow has for it.
func (l *entryList) visit(key string) *node {
	i := l.old.find(key, l.next)
	if i < 0 {
		return nil
	}
	l.found, l.next = l.found+1, i+1
	l.old.entries[i].pass = l.old.pass
	return &l.old.entries[i].node
}

// closeEntries deletes the keys that were not visited.
func (e *encoder) closeEntries(l *entryList) (changed bool) {
	if l.found < len(l.old.entries) {
		for i := range l.old.entries {
			if old := &l.old.entries[i]; old.pass != l.old.pass {
				e.verbatim(old.key)
				e.null()
				l.pairs++
			}
		}
	}
	if l.pairs > 0 || e.proposing {
		e.close(l.start, 1+2*l.pairs)
	}
	return l.pairs > 0
}

func (e *encoder) diffFields(p *Plan, v unsafe.Pointer, old *branch) (bool, error) {
	list := e.openEntries(old)
	for i := range p.fields {
		f := &p.fields[i]
		if f.omitted(v) && !e.proposesOmitted(f, old) {
			continue
		}
		n := list.visit(f.key)
		if n != nil && plainlySame(f.plan, f.in(v), n) {
			continue
		}
		if e.proposing {
			n = proposeField(f, n)
		}
		keyStart := len(e.B)
		e.verbatim(f.key)
		if err := e.pair(&list.pairList, keyStart, f.plan, f.in(v), n); err != nil {
			return false, atField(err, f)
		}
	}
	return e.closeEntries(&list), nil
}

func (e *encoder) diffEntries(p *Plan, v unsafe.Pointer, old *branch) (bool, error) {
	list := e.openEntries(old)
	err := e.entries(p, v, func(keyStart int, elem unsafe.Pointer) error {
		n := list.visit(view(e.B[keyStart:]))
		if e.proposing {
			return e.proposeEntry(&list.pairList, keyStart, p, elem, n)
		}
		return e.pair(&list.pairList, keyStart, p.elem, elem, n)
	})
	if err != nil {
		return false, err
	}
	return e.closeEntries(&list), nil
}

// diffItems compares the items in the windows, which ascend and cover all that were added.
func (e *encoder) diffItems(p *Plan, s slice, old []node, windows ...span) (bool, error) {
	if err := checkLength(2*uint64(s.len) + 3); err != nil {
		return false, err
	}
	op := byte(opItems)
	if e.proposing {
		op = opMergeItems
	}
	list := pairList{start: e.open(op)}
	if e.proposing {
		e.length(len(old))
	}
	e.length(s.len)
	for _, w := range windows {
		for i := w.from; i < w.to; i++ {
			var n *node
			if i < len(old) {
				if n = &old[i]; plainlySame(p.elem, p.index(s.data, i), n) {
					continue
				}
			}
			keyStart := len(e.B)
			e.length(i)
			if err := e.pair(&list, keyStart, p.elem, p.index(s.data, i), n); err != nil {
				return false, atIndex(err, i)
			}
		}
	}
	e.close(list.start, operands[op]+2*list.pairs)
	return list.pairs > 0 || s.len != len(old), nil
}
