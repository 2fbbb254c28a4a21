package sitefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/co/launch"
)

const maxSize = 4 << 20

// A file collects mistakes, and knows the line of each key.
type file struct {
	path     string
	lines    map[string]int // by a key's whole path, such as process.2.host
	mistakes []mistake
}

type mistake struct {
	line        int
	place, text string
}

// A table hands out its values by key, and so learns which keys it has in vain.
type table struct {
	file   *file
	path   string // with a dot at its end, unless it is the top
	values map[string]any
	known  []string
}

func parse(path string) (*table, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err == nil && len(text) > maxSize {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20)
	}
	if err == nil {
		text, err = jsonfile.ToUTF8(text)
	}
	if err != nil {
		return nil, err
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	top := &table{file: &file{path: path}}
	err = toml.Unmarshal(text, &top.values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		place, lines := fmt.Sprintf("%s:%d", path, line), strings.Split(string(text), "\n")
		if key, _, ok := strings.Cut(lines[min(max(line, 1), len(lines))-1], "="); ok {
			place += ": " + strings.TrimSpace(key)
		}
		return nil, fmt.Errorf("%s: %s", place, strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	top.file.lines = linesOf(text)
	return top, nil
}

// linesOf takes valid TOML.
func linesOf(text []byte) map[string]int {
	var p unstable.Parser
	lines, counts, prefix := map[string]int{}, map[string]int{}, ""
	for p.Reset(text); p.NextExpression(); {
		e, path, line := p.Expression(), prefix, 0
		if e.Kind != unstable.KeyValue {
			path = ""
		}
		for keys := e.Key(); keys.Next(); {
			path, line = path+string(keys.Node().Data), p.Shape(keys.Node().Raw).Start.Line
			if e.Kind == unstable.ArrayTable && keys.IsLast() {
				counts[path]++
			}
			if lines[path] = cmp.Or(lines[path], line); counts[path] > 0 {
				path = fmt.Sprintf("%s.%d", path, counts[path])
				lines[path] = cmp.Or(lines[path], line)
			}
			path += "."
		}
		if e.Kind != unstable.KeyValue {
			prefix = path
		}
	}
	return lines
}

// line is that of a key, or of the nearest table around one that is missing.
func (t *table) line(key string) int {
	for path := t.path + key; path != ""; path = path[:max(strings.LastIndex(path, "."), 0)] {
		if line := t.file.lines[path]; line > 0 {
			return line
		}
	}
	return 1
}

func (t *table) place(key string) string {
	return fmt.Sprintf("%s:%d: %s", t.file.path, t.line(key), key)
}

// fail keeps the first mistake of each key.
func (t *table) fail(key, format string, args ...any) {
	m := mistake{t.line(key), t.place(key), fmt.Sprintf(format, args...)}
	if !slices.ContainsFunc(t.file.mistakes, func(other mistake) bool { return other.place == m.place }) {
		t.file.mistakes = append(t.file.mistakes, m)
	}
}

func (t *table) check(key string, err error) {
	if _, given := t.values[key]; err != nil && !given {
		t.fail(key, "it is missing")
	} else if err != nil {
		t.fail(key, "%v", err)
	}
}

func (f *file) err() error {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return a.line - b.line })
	var all []error
	for _, m := range f.mistakes {
		all = append(all, errors.New(m.place+": "+m.text))
	}
	return errors.Join(all...)
}

func get[T any](t *table, key, want string) T {
	t.known = append(t.known, key)
	v, ok := t.values[key].(T)
	if !ok && t.values[key] != nil {
		t.fail(key, "want %s", want)
	}
	return v
}

func (t *table) text(key string) string {
	return strings.TrimSpace(get[string](t, key, "text in quotes"))
}
func (t *table) isTrue(key string) bool { return get[bool](t, key, "true or false") }

func (t *table) command(key string) (words []string) {
	const want = `a list of texts, one for each word, as in ["./wall", "-tile", "0"]`
	for _, item := range get[[]any](t, key, want) {
		word, ok := item.(string)
		if words = append(words, word); !ok {
			t.fail(key, "want %s", want)
		}
	}
	return words
}

func (t *table) variables() (entries []string) {
	values := get[map[string]any](t, "env", `a table, as in { DISPLAY = ":0" }`)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, ok := values[name].(string)
		entries = append(entries, name+"="+value)
		switch err := (launch.Process{Name: "x", Command: []string{"true"}, Env: entries[len(entries)-1:]}).Check(); {
		case !ok:
			t.fail("env."+name, "want text in quotes")
		case name == "CO_SECRET":
			t.fail("env."+name, "keep the secret in a file of its own, and name that with secret-file")
		case err != nil || strings.Contains(name, "="):
			t.fail("env."+name, "that is no variable")
		}
	}
	return entries
}

func (t *table) tables(key string) (list []*table) {
	want := "[[" + key + "]], with two pairs of brackets"
	for i, item := range get[[]any](t, key, want) {
		if values, ok := item.(map[string]any); ok {
			list = append(list, &table{file: t.file, path: fmt.Sprintf("%s.%d.", key, i+1), values: values})
		} else {
			t.fail(key, "want %s", want)
		}
	}
	return list
}

func (t *table) refuseOthers() {
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if !slices.Contains(t.known, key) {
			t.fail(key, "no such key here; there are %s", strings.Join(slices.Sorted(slices.Values(t.known)), ", "))
		}
	}
}
