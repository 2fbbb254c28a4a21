package rsp

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// record keeps all that is sent from now on.
func (w *world) record() *[][]byte {
	var tape [][]byte
	w.tap = func(_ *node, _ header, datagram []byte) bool {
		tape = append(tape, datagram)
		return true
	}
	return &tape
}

func TestReplaysAreDropped(t *testing.T) {
	bothSeals(t, func(t *testing.T, key []byte) {
		w := newWorld(t, 1, weather{}, Config{Key: key})
		tape := w.record()
		nodes := w.gather(2)
		nodes[0].write(4e6) // more datagrams than the history holds
		w.deliver(time.Second)
		w.run(100 * ms)
		w.tap = nil

		want := nodes[1].m.Stats(w.now)
		for _, datagram := range *tape {
			if h, _ := parseHeader(datagram); h.sender == nodes[0].m.id {
				nodes[1].receive(datagram)
				want.Dropped++
			}
		}
		if got := nodes[1].m.Stats(w.now); got != want || got.Dropped < replayWindow {
			w.fail("got %+v, want %+v", got, want)
		}
		nodes[0].write(1000)
		w.deliver(time.Second)
	})
}

func TestRecordingOpensNoStream(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{Key: testKey, Patience: 500 * ms})
	tape := w.record()
	nodes := w.gather(2)
	nodes[0].write(100_000)
	w.deliver(time.Second)
	nodes[0].crash()
	w.run(time.Second)
	w.tap = nil

	// One has heard it all before, and has forgotten the writer; the other is new.
	witness, newcomer := nodes[1], w.add()
	for range 2 {
		for _, datagram := range *tape {
			w.broadcast(datagram)
			w.run(100 * us)
		}
	}
	w.run(2 * time.Second)
	if s := newcomer.m.Stats(w.now); newcomer.latest[nodes[0]] != nil || s.BytesReceived != 0 || s.Dropped == 0 {
		w.fail("the newcomer believed the recording: %+v", s)
	}
	if s := witness.m.Stats(w.now); len(witness.streams) != 2 || s.BytesReceived != 100_000 || s.Members != 1 {
		w.fail("the witness has %d streams: %+v", len(witness.streams), s)
	}
	witness.write(1000)
	w.deliver(time.Second)
}

func TestRecordingsLockNobodyOut(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{Key: testKey})
	first := w.add()
	for id := range uint64(MaxMembers + 10) {
		s, err := newSeal(testKey, "", id)
		if err != nil {
			t.Fatal(err)
		}
		first.receive(s.close(header{kind: kindStatus, sender: id}.append(make([]byte, 0, 64)), 0))
	}
	if len(first.m.peers) != MaxMembers {
		w.fail("it tracks %d peers", len(first.m.peers))
	}
	w.gather(1)
}

func TestStragglerDoesNotBringBackOneWhoLeft(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{})
	tape := w.record()
	nodes := w.gather(2)
	nodes[0].leave()
	w.run(100 * ms)
	if nodes[1].receive((*tape)[0]); len(nodes[1].m.peers) != 0 {
		w.fail("the member that left is a peer again")
	}
}

func TestStrangersAreDropped(t *testing.T) {
	for name, c := range map[string]struct{ ours, theirs Config }{
		"wrong key":          {Config{Key: testKey}, Config{Key: bytes.Repeat([]byte{8}, 32)}},
		"no key":             {Config{Key: testKey}, Config{}},
		"other group":        {Config{Group: "a"}, Config{Group: "b"}},
		"other group, keyed": {Config{Key: testKey, Group: "a"}, Config{Key: testKey, Group: "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, weather{}, c.ours)
			w.add()
			w.base = c.theirs
			w.add()
			w.run(200 * ms)
			for _, n := range w.nodes {
				if s := n.m.Stats(w.now); len(n.m.peers) != 0 || s.Dropped == 0 || !n.joined {
					w.fail("%v has %d peers: %+v", n, len(n.m.peers), s)
				}
			}
		})
	}
}

func TestDamagedDatagramsAreDropped(t *testing.T) {
	bothSeals(t, func(t *testing.T, key []byte) {
		w := newWorld(t, 1, weather{}, Config{Key: key})
		nodes := w.gather(2)
		w.run(100 * ms)
		var held []byte
		w.tap = func(_ *node, _ header, datagram []byte) bool { held = datagram; return false }
		nodes[0].write(100)
		w.tap = nil

		want := nodes[1].m.Stats(w.now)
		for i := range held {
			flipped := bytes.Clone(held)
			flipped[i] ^= 0x10
			nodes[1].receive(flipped)
			nodes[1].receive(held[:i])
			want.Dropped += 2
		}
		if got := nodes[1].m.Stats(w.now); got != want {
			w.fail("got %+v, want %+v", got, want)
		}
		if nodes[1].receive(held); w.undelivered() != "" {
			w.fail("the damaged copies spoilt the real one")
		}
	})
}

// The network checks that no sender repeats a number. Here two send the same bytes under
// the same numbers, which a shared key would encrypt alike.
func TestEachMemberEncryptsWithItsOwnKey(t *testing.T) {
	plain := pool[:64]
	sealed := func(sender uint64) []byte {
		s, err := newSeal(testKey, "group", sender)
		if err != nil {
			t.Fatal(err)
		}
		b := header{kind: kindData, sender: sender, number: 1}.append(make([]byte, 0, 256))
		return s.close(append(b, plain...), 0)[headerSize:][:len(plain)]
	}
	// These senders differ only outside the nonce.
	if a, b := sealed(1), sealed(2); bytes.Equal(a, b) || bytes.Equal(a, plain) {
		t.Error("two members share a key stream")
	}

	w := newWorld(t, 1, weather{loss: 0.2}, Config{Key: testKey})
	tape := w.record()
	writer := w.gather(3)[0]
	writer.write(100_000)
	w.deliver(time.Minute)
	nonces := map[string]bool{}
	for _, datagram := range *tape {
		if nonces[string(nonce(datagram))] || bytes.Contains(datagram, writer.content(0, 16)) || bytes.Contains(datagram, []byte("node 0")) {
			w.fail("a datagram repeats a nonce or shows plaintext: %x", datagram)
		}
		nonces[string(nonce(datagram))] = true
	}
	if writer.m.stats.RepairsSent == 0 {
		w.fail("no repair was among them")
	}
}

func TestHistoryAdmitsEachNumberOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var h history
	first := ^uint64(5000)
	h.restart(first)
	seen, highest := map[int64]bool{}, int64(0)
	for range 50_000 {
		n := highest + r.Int64N(2*replayWindow+60) - 2*replayWindow
		if r.IntN(1000) == 0 {
			n = highest + r.Int64N(2*replayWindow)
		}
		want := n > 0 && !seen[n] && n > highest-replayWindow
		if got := h.admit(first + uint64(n)); got != want {
			t.Fatalf("number %d, with %d the highest: admitted is %v", n, highest, got)
		}
		seen[n], highest = true, max(highest, n)
	}
}

// FuzzReceive gives a member in mid-transfer any bytes: as they are, and as sealed
// datagrams from a member that it trusts, so that they reach the parsers of the bodies.
func FuzzReceive(f *testing.F) {
	for kind := range byte(kindGoodbye + 2) {
		f.Add(kind, byte(0), []byte{})
		f.Add(kind, byte(0xff), bytes.Repeat([]byte{0xff}, 200))
	}
	tape, _ := midTransfer(f)
	for _, datagram := range tape {
		f.Add(datagram[2], datagram[3], datagram[headerSize:len(datagram)-4])
	}
	f.Fuzz(func(t *testing.T, kind, flags byte, body []byte) {
		_, nodes := midTransfer(t)
		m, now := nodes[0].m, nodes[0].w.now
		m.Receive(now, bytes.Clone(body))
		peer := nodes[1].m
		for range 2 {
			b := append(peer.header(make([]byte, 0, len(body)+64), kind, flags), body...)
			m.Receive(now, peer.seal.close(b, 0))
		}
		for range 30 {
			for polls := 0; m.Deadline() <= now; polls++ {
				if _, size := m.Poll(now); size > m.cfg.Datagram || polls > 1000 {
					t.Fatalf("poll %d gives a datagram of %d bytes", polls, size)
				}
			}
			now = m.Deadline()
		}
		for _, r := range nodes[0].streams {
			if len(r.ring.buf) > 2*m.cfg.Window || r.Buffered() < 0 || r.Buffered() > m.cfg.Window {
				t.Fatalf("a stream holds %d bytes in %d", r.Buffered(), len(r.ring.buf))
			}
			_, _ = r.Read(now, make([]byte, m.cfg.Window))
		}
		if m.Room() < 0 || m.Room() > m.cfg.Window {
			t.Fatalf("the window has room for %d bytes", m.Room())
		}
	})
}

// midTransfer returns two members with gaps in each other's streams, and what the second has sent.
func midTransfer(t testing.TB) ([][]byte, []*node) {
	w := newWorld(t, 1, weather{}, Config{Datagram: MinDatagram, Window: minWindow})
	tape := w.record()
	nodes := w.gather(2)
	w.loss = 0.3
	nodes[0].write(10_000)
	nodes[1].write(10_000)
	w.run(120 * us)
	return slices.DeleteFunc(*tape, func(d []byte) bool { return le.Uint64(d[4:]) != nodes[1].m.id }), nodes
}
