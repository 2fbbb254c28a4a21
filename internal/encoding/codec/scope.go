package codec

import (
	"maps"
	"slices"
	"unsafe"
)

// A scope is what to compare of a struct, map, group, array or slice. Nil is all of it.
// Pointers and interfaces pass it on to what they hold.
type scope struct {
	fields map[int]*scope
	keys   map[string]keyScope // as a table has them
	ranges []Range             // of elements
	items  map[int]*scope      // those in the ranges of which only a part is wanted
}

type keyScope struct {
	elem  unsafe.Pointer // a copy of the value's; nil if it has none
	scope *scope
}

func (s *scope) field(i int) (part *scope, wanted bool) {
	if s == nil {
		return nil, true
	}
	part, wanted = s.fields[i]
	return part, wanted
}

func (s *scope) item(i int) *scope {
	if s == nil {
		return nil
	}
	return s.items[i]
}

// merge adds another scope of the same place, and returns the sum.
func (s *scope) merge(other *scope) *scope {
	if s == nil || other == nil {
		return nil
	}
	for i, part := range other.fields {
		if mine, ok := s.fields[i]; ok {
			part = mine.merge(part)
		}
		s.fields[i] = part
	}
	for key, part := range other.keys {
		if mine, ok := s.keys[key]; ok {
			part.scope = mine.scope.merge(part.scope)
		}
		s.keys[key] = part
	}
	s.mergeItems(other)
	s.ranges = append(s.ranges, other.ranges...)
	return s
}

// mergeItems takes a scope of one range.
func (s *scope) mergeItems(other *scope) {
	for _, r := range other.ranges {
		part := other.items[r.From]
		switch mine, partial := s.items[r.From]; {
		case part == nil:
			maps.DeleteFunc(s.items, func(i int, _ *scope) bool { return r.From <= i && i < r.To })
		case partial:
			s.items[r.From] = mine.merge(part)
		case !slices.ContainsFunc(s.ranges, func(mine Range) bool { return mine.From <= r.From && r.From < mine.To }):
			s.items[r.From] = part
		}
	}
}

func sortedNames[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }
