package wire

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/uuid"
)

var sample = Hello{
	Features: 0b110, Node: uuid.UUID{1}, Session: uuid.UUID{2}, Bulk: true, Name: "tile",
	Labels: map[string]string{"row": "2", "": ""}, Addresses: []string{"tcp://127.0.0.1:4242"},
	Timeout: time.Second, Message: 4 << 30, Window: 1,
}

func opening(h Hello) []byte { return append(Preamble(), h.Frame()...) }

func TestHelloIsReadToItsLastByteAndNoFurther(t *testing.T) {
	whole := opening(sample)
	rest := bytes.NewReader(append(slices.Clone(whole), "next"...))
	got, err := ReadHello(iotest.OneByteReader(rest))
	if err != nil || !reflect.DeepEqual(*got, sample) || rest.Len() != len("next") {
		t.Fatalf("got %+v, %v, with %d bytes left", got, err, rest.Len())
	}
	// A hello that was cut off is worth another try.
	for n := range whole {
		if _, err := ReadHello(bytes.NewReader(whole[:n])); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes: got %v", n, err)
		}
	}
}

func TestNewerReleaseMayAddToTheHello(t *testing.T) {
	newer := AppendFrame([]byte(magic+"\x07\x00\x01\x00"), KindHello, sample.Frame()[HeaderSize:], []byte("more"))
	if got, err := ReadHello(bytes.NewReader(newer)); err != nil || !reflect.DeepEqual(*got, sample) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestStrangersAreNamed(t *testing.T) {
	for first, words := range map[string]string{
		"GET / HTTP/1.1":           "HTTP",
		"\x16\x03\x01":             "secret or TLS",
		"\x1b":                     `"\x1b"`,
		magic + "\x03\x00\x02\x00": "version 3",
		string(opening(Hello{})):   "malformed",
		string(AppendHeader(Preamble(), KindHello, MaxHello+1)): "malformed",
	} {
		if _, err := ReadHello(strings.NewReader(first)); !errors.Is(err, ErrForeign) || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", first, err, words)
		}
	}
}

func FuzzHello(f *testing.F) {
	f.Add(opening(sample))
	f.Add(opening(Hello{}))
	f.Add([]byte("GET / HTTP/1.1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHello(bytes.NewReader(data))
		if err != nil {
			return
		}
		if h.Timeout <= 0 || h.Message <= 0 || h.Window <= 0 || len(h.Addresses) > MaxAddresses {
			t.Fatalf("took %+v", h)
		}
		if again, err := ReadHello(bytes.NewReader(opening(*h))); err != nil || !reflect.DeepEqual(again, h) {
			t.Fatalf("%+v came back as %+v, %v", h, again, err)
		}
	})
}

func FuzzFields(f *testing.F) {
	f.Add(uint64(0), int64(-1), true, "")
	f.Add(uint64(math.MaxUint64), int64(math.MinInt64), false, "text")
	f.Fuzz(func(t *testing.T, u uint64, i int64, b bool, s string) {
		id, list := uuid.UUID{byte(u), 15: byte(i)}, []string{s, ""}
		message := Fields{}.Uint(u).Int(i).Bool(b).ID(id).Bytes([]byte(s)).Texts(list)
		read := func(message []byte) ([]any, error) {
			r := Read(message)
			return []any{r.Uint(), r.Int(), r.Bool(), r.ID(), r.Text(), r.Texts(2), len(r.Rest())}, r.Err()
		}
		if got, err := read(message); err != nil || !reflect.DeepEqual(got, []any{u, i, b, id, s, list, 0}) {
			t.Fatalf("got %v, %v", got, err)
		}
		if got, err := read(message[:u%uint64(len(message))]); err == nil {
			t.Fatalf("a part of the message read as %v", got)
		}
	})
}

// FuzzReader reads any bytes in any order of fields.
func FuzzReader(f *testing.F) {
	f.Add([]byte{0, 1, 2, 3, 4, 5}, sample.Frame())
	f.Add([]byte{3, 4}, bytes.Repeat([]byte{0xff}, 20))
	f.Fuzz(func(t *testing.T, steps, message []byte) {
		r := Read(message)
		for _, step := range steps {
			left, within := len(r.Rest()), true
			switch step % 6 {
			case 0:
				r.Int()
			case 1:
				r.ID()
			case 2:
				n := r.Below(5)
				within = n >= 0 && n < 5
			case 3:
				n := r.Count(3)
				within = n >= 0 && 3*n <= left
			case 4:
				within = len(r.Bytes()) <= left
			case 5:
				within = len(r.Texts(4)) <= 4
			}
			if now := len(r.Rest()); !within || r.Err() == nil && now >= left || r.Err() != nil && now > 0 {
				t.Fatalf("step %d: within bounds %v, %d of %d bytes left, %v", step%6, within, now, left, r.Err())
			}
		}
	})
}
