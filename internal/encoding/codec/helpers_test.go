package codec

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

type vertex struct {
	Pos, Normal [3]float32
	UV          struct{ U, V float32 }
}

type padded struct {
	On bool
	X  float64
	N  int16
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, class error, text string) {
	t.Helper()
	if err == nil || !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q with %q", err, class, text)
	}
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

// written returns what f appends to a buffer.
func written(f func(*buffer.Buffer) error) ([]byte, error) {
	out := buffer.Get(0)
	defer out.Release()
	err := f(out)
	return bytes.Clone(out.B), err
}

func tryEncode(ptr any) ([]byte, error) {
	p, v, err := Of(ptr)
	if err != nil {
		return nil, err
	}
	return written(func(out *buffer.Buffer) error { return p.Encode(out, v) })
}

func encode(t testing.TB, ptr any) []byte {
	t.Helper()
	data, err := tryEncode(ptr)
	check(t, err)
	return data
}

// decode, patch and merge spoil their copy of the bytes afterwards, which shows if the value kept any.
func decode(data []byte, ptr any) error { return consume((*Plan).Decode, data, ptr) }
func patch(data []byte, ptr any) error  { return consume((*Plan).Patch, data, ptr) }

func merge(data []byte, ptr any) error { return consume((*Plan).Merge, data, ptr) }

func consume(f func(*Plan, []byte, unsafe.Pointer) error, data []byte, ptr any) error {
	p, v, err := Of(ptr)
	if err != nil {
		return err
	}
	data = bytes.Clone(data)
	defer clear(data)
	return f(p, data, v)
}

// A master commits changes to a value, as the object package does.
type master struct {
	*Shadow
	t   testing.TB
	v   unsafe.Pointer
	doc *Document // follows by the differences alone
}

func newMaster(t testing.TB, ptr any) master      { return masterBy(t, (*Plan).NewShadow, ptr) }
func newGraphMaster(t testing.TB, ptr any) master { return masterBy(t, (*Plan).NewGraph, ptr) }

func masterBy(t testing.TB, copy func(*Plan, unsafe.Pointer) (*Shadow, error), ptr any) master {
	t.Helper()
	p, v, err := Of(ptr)
	check(t, err)
	s, err := copy(p, v)
	check(t, err)
	m := master{Shadow: s, t: t, v: v}
	m.doc, err = NewDocument(m.snapshot())
	check(t, err)
	return m
}

func (m master) diff() []byte {
	return m.compare(func(out *buffer.Buffer, v unsafe.Pointer) (bool, error) { return m.Diff(out, v, nil) })
}

func (m master) propose() []byte { return m.compare(m.Propose) }

func (m master) compare(f func(*buffer.Buffer, unsafe.Pointer) (bool, error)) []byte {
	m.t.Helper()
	changed := false
	delta, err := written(func(out *buffer.Buffer) (err error) {
		changed, err = f(out, m.v)
		return err
	})
	check(m.t, err)
	if changed != (len(delta) > 0) {
		m.t.Fatalf("changed is %v with %d bytes", changed, len(delta))
	}
	return delta
}

// commit patches the replicas, and returns the difference, which is empty without a change.
func (m master) commit(replicas ...any) []byte {
	m.t.Helper()
	delta := m.diff()
	if len(delta) == 0 {
		return nil
	}
	spoiled := bytes.Clone(delta)
	m.Advance()
	check(m.t, m.doc.Apply(spoiled))
	clear(spoiled)
	if again := m.diff(); len(again) > 0 {
		m.t.Fatalf("still changed after Advance: %.100x", again)
	}
	for _, r := range replicas {
		check(m.t, patch(delta, r))
	}
	return delta
}

func (m master) snapshot() []byte {
	m.t.Helper()
	data, err := written(m.Encode)
	check(m.t, err)
	return data
}
