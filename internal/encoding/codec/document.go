package codec

import (
	"maps"
	"strings"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A Document is an encoded value that takes differences without knowing its Go type.
type Document struct {
	root  node
	graph bool
}

// NewDocument copies a snapshot.
func NewDocument(snapshot []byte) (*Document, error) {
	if err := validateAll(snapshot, MaxDepth); err != nil {
		return nil, err
	}
	doc := &Document{graph: IsGraph(snapshot)}
	doc.root.set(&reader{snapshot})
	return doc, nil
}

// Apply moves the document on by a difference that was made from an equal state.
// Any other difference may fail when it is partly applied.
func (doc *Document) Apply(delta []byte) error {
	err := validateAll(delta, MaxDepth+1)
	if err == nil && doc.graph {
		delta, err = withoutBatches(delta)
	}
	if err != nil {
		return err
	}
	return doc.root.apply(&reader{delta})
}

// Encode appends a snapshot.
func (doc *Document) Encode(out *buffer.Buffer) error {
	out.Grow(doc.Size())
	doc.root.encode(writer{out})
	return nil
}

// Clone returns an equal document that shares nothing with doc.
func (doc *Document) Clone() *Document { return &Document{doc.root.clone(), doc.graph} }

// Size is a little more than the size of a snapshot.
func (doc *Document) Size() int { return doc.root.size() + maxHead }

// A node is an encoded value. A small one stays a leaf until a difference reaches into it, as
// taking it apart multiplies its size.
type node struct {
	data    []byte // the whole encoding of a leaf, or the elements of a raw value
	*branch        // nil for a leaf
}

type branch struct {
	kind    wireKind // wireArray, wireMap, or wireBinary for any raw value
	desc    string   // of a raw value
	items   []node
	entries []entry
	index   map[string]int // of a map that is too large to search
}

type entry struct {
	key string // encoded
	node
}

const maxLeaf = 512 // bytes of an array or map

func nilNode() node { return node{data: []byte{msgpcode.Nil}} }

func (n *node) is(k wireKind) bool { return n.branch != nil && n.kind == k }

// hold copies data into the node's own storage, which it keeps unless that is far too large.
func (n *node) hold(data []byte) {
	if len(data) == len(n.data) && len(data) <= maxHead { // as for most numbers, and inlined
		copy(n.data, data)
		return
	}
	n.resizeAndHold(data)
}

func (n *node) resizeAndHold(data []byte) {
	switch {
	case len(data) > cap(n.data) && len(data) < 16:
		n.data = append(make([]byte, 0, 16), data...) // room for any number or time
	case len(data) > cap(n.data) || cap(n.data)/4 > len(data)+1024:
		n.data = buffer.Clone(data)
	default:
		n.data = buffer.Append(n.data[:0], data)
	}
}

// set makes n the next value of r.
func (n *node) set(r *reader) {
	if size, small := r.sizeUpTo(maxLeaf); small && r.peek().kind >= wireArray {
		n.branch = nil
		n.hold(r.take(uint64(size)))
		return
	}
	n.split(r)
}

// split is set for a value that is taken apart whatever its size.
func (n *node) split(r *reader) {
	start := r.b
	t := r.next()
	switch t.kind {
	case wireArray:
		*n = node{branch: &branch{kind: wireArray, items: make([]node, t.n)}}
		for i := range n.items {
			n.items[i].set(r)
		}
		return
	case wireMap:
		*n = node{branch: &branch{kind: wireMap, entries: make([]entry, t.n)}}
		for i := range n.entries {
			n.entries[i].key = buffer.String(r.skip())
			n.entries[i].set(r)
		}
		n.reindex()
		return
	case wireString, wireBinary, wireExt:
		if desc, data, ok := splitRaw(t.kind, r.take(t.n)); ok {
			if !n.is(wireBinary) || n.desc != desc {
				n.branch = &branch{kind: wireBinary, desc: strings.Clone(desc)}
			}
			n.hold(data)
			return
		}
	default:
	}
	n.branch = nil
	n.hold(start[:len(start)-len(r.b)])
}

// find returns the position of an encoded key, or -1. It tries next first.
func (b *branch) find(key string, next int) int {
	if next < len(b.entries) && b.entries[next].key == key {
		return next
	}
	if b.index != nil {
		if i, ok := b.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range b.entries {
		if b.entries[i].key == key {
			return i
		}
	}
	return -1
}

func (b *branch) reindex() {
	if len(b.entries) <= maxUnindexed {
		return
	}
	b.index = make(map[string]int, len(b.entries))
	for i := range b.entries {
		b.index[b.entries[i].key] = i
	}
}

func (b *branch) insert(key string) int {
	i := len(b.entries)
	b.entries = append(buffer.Reserve(b.entries, 1), entry{key: key, node: nilNode()})
	if b.index == nil {
		b.reindex()
	} else {
		b.index[key] = i
	}
	return i
}

func (b *branch) remove(i int) {
	last := len(b.entries) - 1
	if b.index != nil {
		b.index[b.entries[last].key] = i
		delete(b.index, b.entries[i].key)
	}
	b.entries[i] = b.entries[last]
	b.entries[last] = entry{}
	b.entries = b.entries[:last]
}

func (n *node) encode(w writer) {
	switch {
	case n.branch == nil:
		w.bytes(n.data)
	case n.kind == wireBinary:
		w.rawHead(n.desc, len(n.data))
		w.bytes(n.data)
	default:
		w.head(n.kind, len(n.items)+len(n.entries))
		for i := range n.items {
			n.items[i].encode(w)
		}
		for i := range n.entries {
			w.verbatim(n.entries[i].key)
			n.entries[i].encode(w)
		}
	}
}

// size is at least the room that encode asks for.
func (n *node) size() int {
	size := len(n.data)
	if n.branch == nil {
		return size
	}
	size += maxHead + len(n.desc)
	if n.kind == wireBinary {
		return size + min(size/16, tailRoom)
	}
	for i := range n.items {
		size += n.items[i].size()
	}
	for i := range n.entries {
		size += len(n.entries[i].key) + n.entries[i].size()
	}
	return size
}

func (n *node) clone() node {
	c := node{data: buffer.Clone(n.data)}
	if n.branch == nil {
		return c
	}
	b := *n.branch
	b.items, b.entries, b.index = buffer.Clone(b.items), buffer.Clone(b.entries), maps.Clone(b.index)
	for i := range b.items {
		b.items[i] = b.items[i].clone()
	}
	for i := range b.entries {
		b.entries[i].node = b.entries[i].clone()
	}
	c.branch = &b
	return c
}
