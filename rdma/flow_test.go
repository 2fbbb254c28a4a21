package rdma

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

// A simulated end has a flow, and what its device has yet to deliver and complete.
type simulated struct {
	flow
	wire      []notice
	signalled []uint64
	toWrite   int
}

// act takes one kind of step, and reports whether it was possible.
func (s *simulated) act(t *testing.T, kind, size int, peer *simulated) bool {
	switch kind {
	case 0:
		size = min(size, s.room(), s.toWrite)
		s.written, s.toWrite = s.written+uint64(size), s.toWrite-size
		return size > 0
	case 1:
		size = min(size, s.unread())
		s.consumed += uint64(size)
		return size > 0
	case 2:
		n, ok := s.next()
		if !ok {
			return false
		}
		if s.wire = append(s.wire, n); s.signal() {
			s.signalled = append(s.signalled, s.sent)
		}
		if len(s.wire) > int(s.slots) || n.written-peer.consumed > s.ring || !s.dialled && s.heard == 0 {
			t.Fatalf("sent %+v, for which the peer is not ready", n)
		}
		return true
	case 3:
		if len(s.wire) == 0 {
			return false
		}
		must(t, peer.receive(s.wire[0]))
		s.wire = s.wire[1:]
		return true
	}
	if len(s.signalled) == 0 || s.signalled[0] > peer.heard {
		return false
	}
	s.completed, s.signalled = s.signalled[0], s.signalled[1:]
	return true
}

// In any order of events, all bytes and the close arrive, and then both ends fall silent.
func TestFlowNeitherStallsNorChatters(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := sizes{ring: minRing + random.IntN(100), depth: minDepth + random.IntN(5)}
		totals := [2]int{random.IntN(8 * minRing), random.IntN(2) * random.IntN(8*minRing)}
		ends := [2]*simulated{{flow: newFlow(s, true), toWrite: totals[0]}, {flow: newFlow(s, false), toWrite: totals[1]}}
		settle := func() {
			for range 100_000 {
				first, size, acted := random.IntN(10), 1+random.IntN(1<<random.IntN(14)), false
				for i := first; i < first+10 && !acted; i++ {
					acted = ends[i%2].act(t, i%10/2, size, ends[1-i%2])
				}
				if !acted {
					return
				}
			}
			t.Fatalf("seed %d: the ends never fall silent", seed)
		}
		settle()
		closer := random.IntN(2)
		ends[closer].closing = true
		settle()
		if int(ends[1].consumed) != totals[0] || int(ends[0].consumed) != totals[1] || !ends[1-closer].peer.last {
			t.Fatalf("seed %d: stalled at %+v and %+v", seed, *ends[0], *ends[1])
		}
	}
}

func TestFalseNotices(t *testing.T) {
	good := notice{written: 10, consumed: 20, heard: 1}
	for _, c := range []struct {
		notices []notice
		want    string
	}{
		{[]notice{{written: minRing + 1}}, "wrote up to"},
		{[]notice{{written: math.MaxUint64}}, "wrote up to"},
		{[]notice{good, {written: 9, consumed: 20, heard: 1}}, "wrote up to"},
		{[]notice{{consumed: 101}}, "read up to"},
		{[]notice{good, {written: 10, consumed: 19, heard: 1}}, "read up to"},
		{[]notice{{heard: 2}}, "heard 2"},
		{[]notice{good, {written: 10, consumed: 20}}, "heard 0"},
		{[]notice{{last: true}, good}, "after its last"},
		{[]notice{good, good, good, good, good}, "without a credit"},
	} {
		f := newFlow(sizes{minRing, minDepth}, true)
		f.written = 100
		f.next()
		last := len(c.notices) - 1
		for _, n := range c.notices[:last] {
			must(t, f.receive(n))
		}
		wantError(t, f.receive(c.notices[last]), errProtocol, c.want)
	}
}

func TestFalseHellos(t *testing.T) {
	good := hello{sizes{defaultRing, defaultDepth}, 1 << 40, 7}
	if got, err := parseHello(append(good.encode(), make([]byte, 28)...)); got != good || err != nil {
		t.Errorf("a padded hello parses as %+v, %v", got, err)
	}
	newer := good.encode()
	newer[4]++
	for want, p := range map[string][]byte{
		"not a Collage":      good.encode()[:helloSize-1],
		"version 2":          newer,
		"ring of 0":          hello{sizes: sizes{0, 2}}.encode(),
		"ring of 1073741825": hello{sizes: sizes{maxRing + 1, 2}}.encode(),
		"depth of 1":         hello{sizes: sizes{minRing, 1}}.encode(),
		"depth of 65537":     hello{sizes: sizes{minRing, maxDepth + 1}}.encode(),
		"end of memory":      hello{good.sizes, math.MaxUint64 - 5, 0}.encode(),
	} {
		_, err := parseHello(p)
		wantError(t, err, errProtocol, want)
	}
}

// What parses encodes to the same bytes, and no notice leads outside the rings.
func FuzzWire(f *testing.F) {
	f.Add(hello{sizes{defaultRing, defaultDepth}, 1 << 40, 7}.encode())
	f.Add(make([]byte, noticeSize))
	f.Add(bytes.Repeat([]byte{2}, noticeSize))
	f.Add(refusal(refusedResources))
	f.Fuzz(func(t *testing.T, p []byte) {
		explainRefusal(p)
		if h, err := parseHello(p); err == nil {
			wantBytes(t, h.encode(), p[:helloSize])
		}
		n, err := parseNotice(p)
		if err != nil {
			return
		}
		again := make([]byte, noticeSize)
		n.encode(again)
		wantBytes(t, again, p)
		end := newFlow(sizes{minRing, minDepth}, true)
		end.written = 100
		end.next()
		_ = end.receive(n)
		if min(end.unread(), end.room()) < 0 || max(end.unread(), end.room()) > minRing {
			t.Errorf("after %+v, %d bytes are unread and %d free", n, end.unread(), end.room())
		}
	})
}
