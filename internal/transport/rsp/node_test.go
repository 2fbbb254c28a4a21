package rsp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"
)

// period is prime, so that misplaced bytes differ from the right ones.
const period = 1_000_003

var pool = func() []byte {
	p := make([]byte, period)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return slices.Concat(p, p[:1<<16])
}()

var testKey = bytes.Repeat([]byte{7}, 32)

// A node is a member with an application, which checks all that it reads.
type node struct {
	w     *world
	m     *Member
	index int

	writes  []int   // what remains of each Write to come
	starts  []int64 // of each Write so far, and of the next
	written int64
	leaving bool // once all is flushed

	streams  []*reading
	latest   map[*node]*reading
	owed     map[*node]int64 // by a writer: its stream must start no later than this
	readRate int             // bytes a millisecond from each stream; 0 is no limit
	evicted  []string
	barred   []string // the causes
	misses   func(datagram []byte) bool

	joined, dead, frozen, stuck bool
	suspect                     bool // others may evict it, and its streams may fail
	paused                      bool // was frozen once, so a newcomer may have missed it
	backlog                     [][]byte

	wakeAt, linkFree, deafUntil time.Duration
	number                      uint64
	numbered                    bool
}

// A reading is a stream and how far it has been checked, as a position in all that its writer wrote.
type reading struct {
	*Stream
	from      *node
	start, at int64
	end       error
}

func (n *node) String() string { return n.m.cfg.Name }

func (n *node) content(at int64, size int) []byte {
	return pool[(at+int64(n.index)*7919)%period:][:min(size, 1<<16)]
}

// add starts a member, with the world's configuration as changed by tune.
func (w *world) add(tune ...func(*Config)) *node {
	n := &node{w: w, index: len(w.nodes), starts: []int64{0}, latest: map[*node]*reading{}, owed: map[*node]int64{}, wakeAt: Never}
	cfg := w.base
	cfg.Rand = rand.New(rand.NewPCG(w.seed, uint64(n.index)+1))
	cfg.Name = fmt.Sprint("node ", n.index)
	le.PutUint16(cfg.Tag[:], uint16(n.index))
	for _, f := range tune {
		f(&cfg)
	}
	var err error
	if n.m, err = New(w.now, cfg); err != nil {
		w.fail("%v", err)
	}
	w.nodes = append(w.nodes, n)
	n.step()
	return n
}

// gather starts members all at once, and waits until they have joined.
func (w *world) gather(count int) []*node {
	w.t.Helper()
	for range count {
		w.add()
	}
	w.until(3*time.Second, func() string {
		for _, n := range w.nodes {
			if !n.joined || n.m.stats.Members != len(w.nodes)-1 || len(n.streams) < len(w.nodes)-1 {
				return fmt.Sprintf("%v knows %d members, and has %d streams", n, n.m.stats.Members, len(n.streams))
			}
		}
		return ""
	})
	return w.nodes
}

func (n *node) write(sizes ...int) {
	n.writes = append(n.writes, sizes...)
	n.step()
}

func (n *node) leave() {
	n.leaving = true
	n.step()
}

func (n *node) crash() { n.dead, n.suspect = true, true }

// freeze stops the process for a while. Its socket goes on taking datagrams until it is full.
func (n *node) freeze(d time.Duration) {
	n.frozen, n.paused = true, true
	n.w.after(d, func() {
		n.frozen, n.wakeAt = false, Never
		for _, datagram := range n.backlog {
			n.receive(datagram)
		}
		n.backlog = nil
		n.step()
	})
}

// throttle makes the application read slowly.
func (n *node) throttle(bytesPerMillisecond int) {
	n.readRate = bytesPerMillisecond
	var tick func()
	tick = func() {
		if !n.dead && !n.frozen {
			for _, r := range n.streams {
				n.read(r, n.readRate)
			}
			n.step()
		}
		n.w.after(ms, tick)
	}
	tick()
}

func (n *node) unstick() {
	n.stuck = false
	if !n.dead {
		for _, r := range n.streams {
			n.read(r, 1<<30)
		}
		n.step()
	}
}

func (n *node) receive(datagram []byte) {
	switch {
	case n.dead:
	case !n.frozen:
		n.m.Receive(n.w.now, append(n.w.scratch[:0], datagram...))
		n.step()
	case len(n.backlog) < 500:
		n.backlog = append(n.backlog, datagram)
	}
}

// step does what a driver does after each call.
func (n *node) step() {
	w, m := n.w, n.m
	if n.dead || n.frozen {
		return
	}
	for i := 0; ; i++ {
		for e, ok := m.Event(); ok; e, ok = m.Event() {
			n.handle(e)
		}
		if !n.joined && m.Joined() {
			n.noteJoin()
		}
		n.feed()
		if m.Deadline() > w.now {
			break
		}
		if i == 100_000 {
			w.fail("%v is always due: it would spin", n)
		}
		batch, size := m.Poll(w.now)
		for datagram := range slices.Chunk(batch, max(size, 1)) {
			w.send(n, datagram)
		}
	}
	n.dead = m.Left()
	if at := m.Deadline(); at < n.wakeAt {
		n.wakeAt = at
		w.after(at-w.now, func() {
			if n.wakeAt == at {
				n.wakeAt = Never
				n.step()
			}
		})
	}
}

func (n *node) noteJoin() {
	n.joined = true
	for _, other := range n.w.nodes {
		if other != n && other.joined && !other.dead && !other.frozen {
			other.owed[n], n.owed[other] = 0, other.written
			if len(other.writes) > 0 && other.written != other.starts[len(other.starts)-1] {
				n.owed[other] += int64(other.writes[0])
			}
		}
	}
}

func (n *node) feed() {
	w, m := n.w, n.m
	if !n.joined {
		return
	}
	for len(n.writes) > 0 && m.Room() > 0 {
		took := m.Write(w.now, n.content(n.written, n.writes[0]))
		n.written += int64(took)
		if n.writes[0] -= took; n.writes[0] == 0 {
			m.EndWrite(w.now)
			n.writes, n.starts = n.writes[1:], append(n.starts, n.written)
		}
		if len(m.w.ring.buf) > 2*m.cfg.Window || m.Room() < 0 {
			w.fail("%v holds %d bytes for a window of %d", n, len(m.w.ring.buf), m.cfg.Window)
		}
	}
	if n.leaving && len(n.writes) == 0 && m.Flushed(m.Flush(w.now)) {
		m.Leave(w.now)
	}
}

// doubts reports whether n has a reason to give up on other. A full socket loses goodbyes.
func (n *node) doubts(other *node) bool { return other.suspect || other.dead && n.paused }

func (n *node) handle(e Event) {
	w := n.w
	if e.Kind == Evicted {
		victim := w.nodes[le.Uint16(e.Tag[:])]
		if n.evicted = append(n.evicted, e.Name); e.Name != victim.String() || !n.doubts(victim) {
			w.fail("%v evicted %q, which is healthy", n, e.Name)
		}
		return
	}
	if e.Kind == Barred {
		n.barred = append(n.barred, e.Name+": "+e.Cause.Error())
		return
	}
	if e.Kind == Opened {
		tag := e.Stream.Tag()
		r := &reading{Stream: e.Stream, from: w.nodes[le.Uint16(tag[:])]}
		r.start = int64(r.base - r.from.m.cfg.FirstOffset)
		r.at = r.start
		if _, found := slices.BinarySearch(r.from.starts, r.start); !found {
			w.fail("%v reads %v from %d, which is inside a Write", n, r.from, r.start)
		}
		if old := n.latest[r.from]; old != nil && (!old.Ended() || r.start < old.at+int64(old.Buffered())) {
			w.fail("%v's new stream from %v overlaps its last", n, r.from)
		}
		n.streams, n.latest[r.from] = append(n.streams, r), r
	}
	if n.readRate == 0 {
		i := len(n.streams) - 1
		for n.streams[i].Stream != e.Stream {
			i--
		}
		n.read(n.streams[i], 1<<30)
	}
}

func (n *node) read(r *reading, most int) {
	w := n.w
	if window := n.m.cfg.Window; r.Buffered() > window || len(r.ring.buf) > 2*window {
		w.fail("%v holds %d bytes of %v for a window of %d", n, len(r.ring.buf), r.from, window)
	}
	for most > 0 && r.end == nil && !n.stuck {
		got, err := r.Read(w.now, w.scratch[:min(most, len(w.scratch))])
		if r.at+int64(got) > r.from.written || !bytes.Equal(w.scratch[:got], r.from.content(r.at, got)) {
			w.fail("%v read wrong bytes from %v at %d", n, r.from, r.at)
		}
		r.at, r.end, most = r.at+int64(got), err, most-got
		switch {
		case errors.Is(err, io.EOF):
			if !r.from.leaving || r.at != r.from.written {
				w.fail("%v got a clean end from %v after %d of %d bytes", n, r.from, r.at, r.from.written)
			}
		case err != nil && !n.suspect && !n.doubts(r.from):
			w.fail("%v's stream from %v failed: %v", n, r.from, err)
		case got == 0:
			return
		}
	}
}

// undelivered names the first thing that the living have yet to do.
func (w *world) undelivered() string {
	for _, from := range w.nodes {
		switch {
		case from.dead:
			continue
		case from.frozen || !from.joined || from.leaving || len(from.writes) > 0:
			return fmt.Sprintf("%v has not finished: %+v", from, from.m.Stats(w.now))
		case from.written == 0:
			continue
		}
		for _, to := range w.nodes {
			if to == from || to.dead || to.stuck {
				continue
			}
			if r := to.latest[from]; r == nil || r.end != nil || r.at != from.written {
				return fmt.Sprintf("%v has not read all %d bytes of %v: %+v", to, from.written, from, r)
			}
		}
	}
	return ""
}

// deliver runs until everyone alive has read everything, and tells how long that took.
func (w *world) deliver(limit time.Duration) time.Duration {
	w.t.Helper()
	return w.until(limit, w.undelivered)
}
