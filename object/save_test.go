package object_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/object"
)

type savedPart struct {
	Name     string
	Children []*savedPart
	Parent   *savedPart
}

func saved(t *testing.T, value any, opts ...object.RegisterOption) *bytes.Buffer {
	t.Helper()
	var file bytes.Buffer
	if err := object.Save(&file, value, opts...); err != nil {
		t.Fatal(err)
	}
	return &file
}

func TestSaveAndLoad(t *testing.T) {
	type value struct {
		Bytes, Empty, None []byte
		Keys               map[int8]uint64
		Points             []struct{ X, Y float32 }
		When               time.Time
	}
	want := value{[]byte{0, 0xff}, []byte{}, nil, map[int8]uint64{-3: math.MaxUint64}, []struct{ X, Y float32 }{{1, 2}}, time.Unix(5, 6).UTC()}
	var got value
	if err := object.Load(saved(t, &want), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}

	root := &savedPart{Name: "root"}
	child := &savedPart{Name: "child", Parent: root}
	root.Children = []*savedPart{child, child}
	var graph savedPart
	check(object.Load(saved(t, root, object.Graph()), &graph))
	if kids := graph.Children; len(kids) != 2 || kids[0] != kids[1] || kids[0].Parent != &graph || kids[0].Name != "child" {
		t.Errorf("the graph came back as %+v", graph)
	}
	var nothing bytes.Buffer
	if err := object.Save(&nothing, root); err == nil || nothing.Len() > 0 {
		t.Errorf("a cycle without Graph wrote %d bytes, %v", nothing.Len(), err)
	}

	for _, opts := range [][]object.RegisterOption{nil, {object.Graph()}} {
		var group object.Group
		check(errors.Join(group.Add("value", &want), group.Add("count", new(7))))
		loaded := object.Group{Factory: func(name string) any { return map[string]any{"value": new(value), "count": new(int)}[name] }}
		check(object.Load(saved(t, &group, opts...), &loaded))
		if !reflect.DeepEqual(loaded.Get("value"), &want) || !reflect.DeepEqual(loaded.Get("count"), new(7)) {
			t.Errorf("the group came back with %v", loaded.Names())
		}
	}
}

func TestLoadTakesAllOrNothing(t *testing.T) {
	file := saved(t, &savedPart{Name: "saved"}).Bytes()
	refused := func(data []byte) string {
		t.Helper()
		value := savedPart{Name: "before"}
		err := object.Load(bytes.NewReader(data), &value)
		if err == nil || value.Name != "before" {
			t.Fatalf("% x gave %+v, %v", data, value, err)
		}
		return err.Error()
	}
	for i := range file {
		refused(file[:i])
		damaged := bytes.Clone(file)
		damaged[i] ^= 0x10
		refused(damaged)
	}
	for want, data := range map[string][]byte{
		"is empty":                nil,
		"neither a recording nor": []byte(`{"Name": "saved"}`),
		"copied as text":          bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")),
		"version 2 of the format": append(bytes.Clone(file[:8]), 2, 0),
	} {
		if got := refused(data); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if err := object.Load(bytes.NewReader(file), new(int)); !errors.Is(err, object.ErrType) {
		t.Error(err)
	}
}
