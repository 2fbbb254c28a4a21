package compress

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/collage/collage/internal/encoding/wire"
)

const someKind = wire.ObjectKinds + 7

func random(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
}

// runs is compressible to about a third.
func runs(n int) []byte {
	p := random(n)
	for i := range p {
		if i%64 >= 16 {
			p[i] = p[i-16]
		}
	}
	return p
}

func encode(t testing.TB, head, body []byte) (stream []byte) {
	covered := 0
	new(Sender).Send(someKind, head, body, func(front, data []byte, covers int) bool {
		stream, covered = append(append(stream, front...), data...), covered+covers
		return true
	})
	if want := wire.HeaderSize + len(head) + len(body); covered != want {
		t.Errorf("the blocks cover %d bytes of %d", covered, want)
	}
	return stream
}

func receiver(stream []byte) *Receiver {
	return &Receiver{From: bytes.NewReader(stream), Measured: func(Pace) {}}
}

func frame(kind wire.Kind, payload []byte) []byte { return wire.AppendFrame(nil, kind, payload, nil) }

func announce(size int) []byte { return frame(wire.KindBlocks, wire.AppendHeader(nil, someKind, size)) }

//nolint:staticcheck // as in the package
func packed(p []byte) []byte { return frame(wire.KindPacked, s2.Encode(nil, p)) }

func TestMessagesArriveWhole(t *testing.T) {
	for name, c := range map[string]struct {
		body []byte
		most float64
	}{
		"a byte":       {[]byte{1}, 40},
		"random":       {random(3*mb + 1), 1.0001},
		"compressible": {runs(3*mb + 1), 0.5},
		"mixed":        {slices.Concat(runs(mb), random(mb), runs(2*mb)), 0.75},
	} {
		want := append([]byte("head"), c.body...)
		stream := encode(t, want[:4], c.body)
		if float64(len(stream)) > c.most*float64(len(c.body)) {
			t.Errorf("%s: %d bytes became %d", name, len(c.body), len(stream))
		}
		r := receiver(bytes.Repeat(stream, 2))
		for _, from := range []io.Reader{r, iotest.HalfReader(r)} {
			kind, size, err := r.Next()
			got := make([]byte, size)
			if _, err2 := io.ReadFull(from, got); err != nil || err2 != nil || kind != someKind || !bytes.Equal(got, want) {
				t.Errorf("%s: kind %#x, %d bytes, %v, %v", name, kind, size, err, err2)
			}
		}
	}
}

func TestPlainBlocksAreNotCopied(t *testing.T) {
	body := random(2 * mb)
	at := 0
	new(Sender).Send(someKind, nil, body, func(_, data []byte, _ int) bool {
		if &data[0] != &body[at] {
			t.Errorf("the block at %d is a copy", at)
		}
		at += len(data)
		return true
	})
}

func TestASenderStaysWithinTheGrowthThatAReceiverAllows(t *testing.T) {
	body := make([]byte, freeGrowth+32*mb)
	r := receiver(encode(t, nil, body))
	if _, _, err := r.Next(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(r, body); err != nil || r.growth < freeGrowth {
		t.Errorf("%v, with %d bytes of growth to spare", err, r.growth)
	}
}

func TestPacesPassBetweenBlocks(t *testing.T) {
	want := Pace{5, time.Second}
	pace := frame(wire.KindPace, want.Fields())
	r := receiver(slices.Concat(pace, announce(4), frame(wire.KindPlain, []byte("ab")), pace, frame(wire.KindPlain, []byte("cd"))))
	var paces []Pace
	r.Reported = func(_ wire.Kind, p Pace) { paces = append(paces, p) }
	_, _, _ = r.Next()
	if got, err := io.ReadAll(r); string(got) != "abcd" || err != nil || !slices.Equal(paces, []Pace{want, want}) {
		t.Errorf("%q, %v, %v", got, err, paces)
	}
}

// A shaped link lets a burst through at once, and the rest at 100 MB/s.
type shaped struct {
	io.Reader
	burst int
}

func (s *shaped) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p[:min(len(p), 1500)])
	if s.burst -= n; s.burst < 0 {
		time.Sleep(seconds(n, 100e6))
	}
	return n, err
}

func TestNeitherABurstNorAPauseSkewsThePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var paces []Pace
		r := &Receiver{
			From:     &shaped{bytes.NewReader(bytes.Repeat(encode(t, nil, random(128<<10)), 32)), 256 << 10},
			Measured: func(p Pace) { paces = append(paces, p) },
		}
		for range 32 {
			if _, _, err := drain(r, make([]byte, mb)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		if len(paces) < 4 {
			t.Fatalf("the paces are %v", paces)
		}
		for i, p := range paces {
			if rate := float64(p.Bytes) / p.Time.Seconds(); rate < 99e6 || rate > 160e6 || i > 0 && rate > 101e6 {
				t.Errorf("pace %d is %.0f MB/s", i, rate/1e6)
			}
		}
	})
}

func TestSkippingFindsTheNextMessage(t *testing.T) {
	r := receiver(append(encode(t, []byte("head"), runs(mb)), frame(wire.KindCast, nil)...))
	for kind := someKind; kind != wire.KindCast; {
		var err error
		if kind, _, err = r.Next(); err != nil || r.Skip() != nil {
			t.Fatal(err)
		}
	}
}

var badStreams = map[string][]byte{
	"announced in 3":     frame(wire.KindBlocks, []byte("abc")),
	"among a message":    slices.Concat(announce(9), frame(wire.KindPing, []byte("a"))),
	"has 0 bytes":        slices.Concat(announce(9), frame(wire.KindPlain, nil)),
	"has 3 bytes":        slices.Concat(announce(2), frame(wire.KindPlain, []byte("abc"))),
	"has 1048576 bytes":  wire.AppendHeader(announce(9*mb), wire.KindPacked, mb),
	"hold 1000 bytes":    slices.Concat(announce(999), packed(make([]byte, 1000))),
	"hold 1048576 bytes": slices.Concat(announce(9*mb), packed(make([]byte, mb))),
	"corrupt":            slices.Concat(announce(9), frame(wire.KindPacked, []byte{9, 0xff})),
	"size on the wire":   append(announce(1<<30), bytes.Repeat(packed(make([]byte, BlockSize)), 200)...),
	"a pace has":         wire.AppendHeader(nil, wire.KindPace, mb),
	"a pace ends early":  frame(wire.KindPace, []byte{1}),
}

// drain reads a message in pieces of len(buf), and returns its claimed and its real size.
func drain(r *Receiver, buf []byte) (size, got int64, err error) {
	_, size, err = r.Next()
	for err == nil && got < size {
		var n int
		n, err = r.Read(buf)
		got += int64(n)
	}
	return size, got, err
}

func TestBadBlocksAreRefused(t *testing.T) {
	for want, stream := range badStreams {
		_, _, err := drain(receiver(stream), make([]byte, 2*mb))
		if !errors.Is(err, wire.ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func FuzzReceiver(f *testing.F) {
	for _, stream := range badStreams {
		f.Add(stream[:min(len(stream), 200)], uint16(100))
	}
	f.Add(slices.Concat(announce(602), frame(wire.KindPlain, []byte("ab")), packed(runs(600))), uint16(1000))
	f.Fuzz(func(t *testing.T, stream []byte, room uint16) {
		buf := make([]byte, int(room)+2)
		for r := receiver(stream); ; {
			size, got, err := drain(r, buf[:int(room)+1])
			if got > size || got > freeGrowth+maxGrowth*int64(len(stream)) || buf[len(buf)-1] != 0 {
				t.Fatalf("read %d bytes of %d, from a stream of %d, or wrote past the buffer", got, size, len(stream))
			}
			if err != nil {
				return
			}
		}
	})
}
