package plain

import (
	"maps"

	"github.com/collage/collage/internal/encoding/untyped"
)

// maxInline bounds the pointees inside one another, as readers of JSON bound its nesting.
const maxInline = 32

// A graph is the pointees of an object, by number. It is empty for a value that is no graph.
type graph map[uint64]any

// graphOf returns the pointees of v, and its root.
func graphOf(v any) (graph, any) {
	table, _ := v.(map[any]any)
	g, root := graph{}, v
	for key, pointee := range table {
		number, ok := untyped.Reference(key)
		if !ok {
			return nil, v
		}
		if g[number] = pointee; number == 0 {
			root = key
		}
	}
	return g, root
}

// IsGraph reports whether v is the pointees of one.
func IsGraph(v any) bool { return untyped.Pointees(v) != nil }

// content steps through references and type names, and notes the pointees that it passes.
func (g graph) content(v any, passed map[uint64]bool) any {
	for range len(g) + maxInline { // pointers to pointers may form a cycle
		if _, value, ok := untyped.Untag(v); ok {
			v = value
		} else if number, ok := untyped.Reference(v); ok {
			v, passed[number] = g[number], true
		} else {
			break
		}
	}
	return v
}

// A printer puts each pointee where the shortest way leads to it, with "$id" if a "$ref" elsewhere names it.
type printer struct {
	graph
	pointees map[uint64]*printed
	queue    []*printed
	more     []any // the pointees that lie too deep
}

type printed struct {
	object map[string]any // filled in its turn
	number uint64
	depth  int
}

// unfold returns v as a tree. It only refers to the pointees that are above it.
func (g graph) unfold(v any, above map[uint64]bool) any {
	p := printer{graph: g, pointees: map[uint64]*printed{}}
	if number, ok := untyped.Reference(v); ok {
		delete(above, number)
	}
	for number := range above {
		p.pointees[number] = &printed{object: map[string]any{}}
	}
	v = p.value(v, 0)
	for i := 0; i < len(p.queue); i++ {
		next := p.queue[i]
		merge(next.object, p.value(g[next.number], next.depth))
	}
	if p.more != nil {
		return map[string]any{"$value": v, "$more": p.more}
	}
	return v
}

// merge puts a value into an object that has only our own keys.
func merge(object map[string]any, value any) map[string]any {
	fields, _ := value.(map[string]any)
	ok := len(fields) > 0 // an empty one may be a pointee that has yet to be filled
	for _, key := range []string{"$id", "$ref", "$type", "$value"} {
		_, taken := fields[key]
		ok = ok && !taken
	}
	if ok {
		maps.Copy(object, fields)
	} else {
		object["$value"] = value
	}
	return object
}

func (p *printer) value(v any, depth int) any {
	if name, value, ok := untyped.Untag(v); ok {
		if number, ok := untyped.Reference(value); ok {
			object := p.pointee(number, depth)
			object["$type"] = name
			return object
		}
		return merge(map[string]any{"$type": name}, p.value(value, depth))
	}
	if number, ok := untyped.Reference(v); ok {
		return p.pointee(number, depth)
	}
	switch v := v.(type) {
	case []any:
		list := make([]any, len(v))
		for i := range v {
			list[i] = p.value(v[i], depth)
		}
		return list
	case map[string]any:
		return entries(p, v, depth)
	case map[any]any:
		return entries(p, v, depth)
	default:
		return v
	}
}

// entries goes by the order of the keys, so that a pointee is printed at the same place each time.
func entries[K comparable](p *printer, m map[K]any, depth int) map[K]any {
	list := make([]entry, 0, len(m))
	for key, value := range m {
		list = append(list, entry{key, value})
	}
	sortEntries(list)
	unfolded := make(map[K]any, len(m))
	for _, e := range list {
		key, _ := e.Key.(K) // a nil key stays nil
		unfolded[key] = p.value(e.Value, depth)
	}
	return unfolded
}

func (p *printer) pointee(number uint64, depth int) map[string]any {
	first := p.pointees[number]
	if first == nil {
		first = &printed{object: map[string]any{}, number: number, depth: depth + 1}
		p.pointees[number], p.queue = first, append(p.queue, first)
		if depth < maxInline {
			return first.object
		}
		first.depth, p.more = 0, append(p.more, first.object)
	}
	first.object["$id"] = number
	return map[string]any{"$ref": number}
}
