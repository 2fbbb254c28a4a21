package object_test

import (
	"bytes"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

type material interface{ Shade() float32 }

type phong struct {
	ID      int
	Gloss   float32
	Texture *geometry
	handle  int
}

type flat struct {
	Tone   float32
	Detail *geometry
}

type unknownMaterial struct{ N int }

func (p *phong) Shade() float32        { return p.Gloss }
func (f flat) Shade() float32          { return f.Tone }
func (unknownMaterial) Shade() float32 { return 0 }

func init() {
	object.RegisterType[*phong]("phong")
	object.RegisterType[flat]("flat")
}

type point struct{ Pos, Normal [3]float32 }

type geometry struct {
	ID       int
	Vertices []point
	handle   int
}

type instance struct {
	Mesh   *geometry
	Offset int
}

type sceneNode struct {
	ID        int
	Name      string `msgpack:",omitempty"`
	Matrix    [16]float32
	State     struct{ Visible bool }
	Parent    *sceneNode
	Children  []*sceneNode
	Mesh      *geometry
	Material  material
	Links     map[string]*sceneNode
	Instances []instance
	Extra     any
	handle    int
}

func (n *sceneNode) add(child *sceneNode) *sceneNode {
	n.Children, child.Parent = append(n.Children, child), n
	return child
}

// pointersIn lists the pointers that lie in a value, in an order that follows from its contents.
func pointersIn(v reflect.Value, found []any) []any {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			found = append(found, v.Interface())
		}
	case reflect.Interface:
		found = pointersIn(v.Elem(), found)
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				found = pointersIn(value, found)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem() != reflect.TypeFor[point](); i++ {
			found = pointersIn(v.Index(i), found)
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			found = pointersIn(v.MapIndex(key), found)
		}
	default:
	}
	return found
}

// reachable lists the pointees from root on. Two graphs of one shape have them in the same order.
func reachable(root any) []any {
	all, seen := []any{root}, map[any]bool{root: true}
	for i := 0; i < len(all); i++ {
		for _, p := range pointersIn(reflect.ValueOf(all[i]).Elem(), nil) {
			if !seen[p] {
				all, seen[p] = append(all, p), true
			}
		}
	}
	return all
}

// alike compares what is sent of two values, and leaves their pointers to same.
func alike(a, b reflect.Value, same func(a, b any) bool) bool {
	if a.Type() != b.Type() {
		return false
	}
	equal := true
	switch a.Kind() {
	case reflect.Pointer:
		return a.IsNil() == b.IsNil() && (a.IsNil() || same(a.Interface(), b.Interface()))
	case reflect.Interface:
		return a.IsNil() == b.IsNil() && (a.IsNil() || alike(a.Elem(), b.Elem(), same))
	case reflect.Struct:
		for i := range a.NumField() {
			equal = equal && (!a.Type().Field(i).IsExported() || alike(a.Field(i), b.Field(i), same))
		}
	case reflect.Slice:
		equal = a.IsNil() == b.IsNil() && a.Len() == b.Len()
		for i := range a.Len() {
			equal = equal && alike(a.Index(i), b.Index(i), same)
		}
	case reflect.Map:
		equal = a.IsNil() == b.IsNil() && a.Len() == b.Len()
		for key, value := range a.Seq2() {
			equal = equal && b.MapIndex(key).IsValid() && alike(value, b.MapIndex(key), same)
		}
	default:
		return a.Equal(b)
	}
	return equal
}

// sameShape returns the replica's pointer for each of the master's.
func sameShape(t *testing.T, master, replica any) map[any]any {
	t.Helper()
	theirs, ours := reachable(master), reachable(replica)
	if len(theirs) != len(ours) {
		t.Fatalf("the replica has %d pointees, and the master %d", len(ours), len(theirs))
	}
	twins := map[any]any{}
	for i := range theirs {
		twins[theirs[i]] = ours[i]
	}
	for _, p := range theirs {
		if !alike(reflect.ValueOf(p).Elem(), reflect.ValueOf(twins[p]).Elem(), func(a, b any) bool { return twins[a] == b }) {
			t.Fatalf("the master has\n%+v\nand the replica\n%+v", p, twins[p])
		}
	}
	return twins
}

// A renderer keeps a copy of each pointee, and reads only what Changes names.
type renderer map[any]reflect.Value

func (r renderer) update(t *testing.T, replica *object.Replica) {
	t.Helper()
	for c := range replica.Changes() {
		copied, known := r[c.Pointer]
		if known == (c.Kind == object.Added) || c.Path != "" && c.Kind != object.Modified {
			t.Fatalf("%+v comes for a pointee that is known: %v", c, known)
		}
		source := reflect.ValueOf(c.Pointer).Elem()
		switch c.Kind {
		case object.Added:
			r[c.Pointer] = reflect.New(source.Type()).Elem()
			copyAt(r[c.Pointer], source, "", nil)
		case object.Modified:
			copyAt(copied, source, c.Path, c.Ranges)
		case object.Removed:
			delete(r, c.Pointer)
		}
	}
}

func (r renderer) shows(t *testing.T, root any) {
	t.Helper()
	all := reachable(root)
	if len(all) != len(r) {
		t.Fatalf("the renderer has %d pointees, and the replica %d", len(r), len(all))
	}
	for _, p := range all {
		if copied, ok := r[p]; !ok || !alike(reflect.ValueOf(p).Elem(), copied, func(a, b any) bool { return a == b }) {
			t.Fatalf("the replica has\n%+v\nand the renderer\n%+v", p, copied)
		}
	}
}

// copyAt copies the part at a path, up to the next pointers.
func copyAt(dst, src reflect.Value, path string, ranges []object.Range) {
	name, rest, _ := strings.Cut(path, ".")
	switch {
	case path == "" && ranges != nil:
		if dst.Kind() == reflect.Slice {
			resize(dst, src)
		}
		for _, r := range ranges {
			reflect.Copy(dst.Slice(r.From, r.To), src.Slice(r.From, r.To))
		}
	case src.Kind() == reflect.Struct && path == "":
		for f, value := range src.Fields() {
			if f.IsExported() {
				copyAt(dst.FieldByIndex(f.Index), value, "", nil)
			}
		}
	case src.Kind() == reflect.Struct:
		copyAt(dst.FieldByName(name), src.FieldByName(name), rest, ranges)
	case src.Kind() == reflect.Slice && path == "":
		resize(dst, src)
		reflect.Copy(dst, src)
	case src.Kind() == reflect.Slice:
		resize(dst, src)
		if i, _ := strconv.Atoi(name); i < src.Len() {
			copyAt(dst.Index(i), src.Index(i), rest, ranges)
		}
	case src.Kind() == reflect.Map && path == "":
		dst.Set(reflect.ValueOf(maps.Clone(src.Interface().(map[string]*sceneNode))))
	case src.Kind() == reflect.Map:
		if unquoted, err := strconv.Unquote(path); err == nil {
			name = unquoted
		}
		dst.SetMapIndex(reflect.ValueOf(name), src.MapIndex(reflect.ValueOf(name)))
	case src.Kind() == reflect.Interface && path != "":
		held := reflect.New(dst.Elem().Type()).Elem()
		held.Set(dst.Elem())
		copyAt(held, src.Elem(), path, ranges)
		dst.Set(held)
	default:
		dst.Set(src)
	}
}

// resize gives dst a new array, of src's length.
func resize(dst, src reflect.Value) {
	resized := reflect.MakeSlice(src.Type(), src.Len(), src.Len())
	reflect.Copy(resized, dst)
	if dst.Set(resized); src.IsNil() {
		dst.SetZero()
	}
}

func changesOf(r *object.Replica) []object.Change { return slices.Collect(r.Changes()) }

func changed(t *testing.T, r *object.Replica, want ...object.Change) {
	t.Helper()
	got := changesOf(r)
	same := func(a, b object.Change) bool {
		return a.Kind == b.Kind && a.Pointer == b.Pointer && a.Path == b.Path && reflect.DeepEqual(a.Ranges, b.Ranges)
	}
	for _, w := range want {
		if !slices.ContainsFunc(got, func(c object.Change) bool { return same(c, w) }) {
			t.Fatalf("the changes lack %+v:\n%+v", w, got)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("the changes are %+v; want %d of them", got, len(want))
	}
}

func mentions(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("the error is %v; want one with %q", err, text)
		}
	}
}

// A logbook is a node's log.
type logbook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func logging(t *testing.T, cfg co.Config) (*co.Node, *logbook) {
	l := new(logbook)
	cfg.Logger = slog.New(slog.NewTextHandler(l, nil))
	return start(t, cfg), l
}

func appAndTile(t *testing.T) (app, tile *co.Node) {
	app = start(t, co.Config{})
	return app, start(t, co.Config{Join: []string{app.Addr()}})
}
