package plain

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Pick returns the part of v that path names: keys and indexes, with dots between them.
// A key may be in Go's double quotes. Without them, the longest key that fits is taken. A path leads
// through a graph's pointers, and the part is a tree that has "$id", "$ref" and "$type" in their place.
func Pick(v any, path string) (any, error) {
	g, v := graphOf(v)
	passed := map[uint64]bool{}
	for rest := path; rest != ""; {
		step, part, err := descend(g.content(v, passed), rest)
		if err != nil {
			above := strings.TrimSuffix(path[:len(path)-len(rest)], ".")
			return nil, fmt.Errorf("no field %q: %s %w", path, cmp.Or(above, "the object"), err)
		}
		v, rest = part, strings.TrimPrefix(rest[len(step):], ".")
	}
	return g.unfold(v, passed), nil
}

func descend(v any, path string) (step string, part any, err error) {
	if n, ok := length(v); ok {
		step, _, _ = strings.Cut(path, ".")
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= n {
			return "", nil, fmt.Errorf("is an array of %d, counted from 0", n)
		}
		list, err := items(v, i, i+1)
		if err != nil {
			return "", nil, err
		}
		return step, list[0], nil
	}
	m := reflect.ValueOf(v)
	if m.Kind() != reflect.Map || m.Len() == 0 {
		return "", nil, errors.New("has no fields")
	}
	quoted, _ := strconv.QuotedPrefix(path)
	unquoted, isQuoted := unquote(quoted)
	var names []string
	for key, value := range m.Seq2() {
		name := text(key.Interface())
		spelled := name
		if isQuoted && name == unquoted {
			spelled = quoted
		}
		if len(spelled) > len(step) && strings.HasPrefix(path+".", spelled+".") {
			step, part = spelled, value.Interface()
		}
		names = append(names, name)
	}
	if step != "" {
		return step, part, nil
	}
	if slices.Sort(names); len(names) > 20 {
		names = append(names[:20], "...")
	}
	return "", nil, fmt.Errorf("has %s", strings.Join(names, ", "))
}

func unquote(step string) (name string, ok bool) {
	if name, err := strconv.Unquote(step); err == nil && step[0] == '"' {
		return name, true
	}
	return step, false
}

func sortEntries(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(text(a.Key), text(b.Key)), cmp.Compare(fmt.Sprintf("%T", a.Key), fmt.Sprintf("%T", b.Key)))
	})
}
