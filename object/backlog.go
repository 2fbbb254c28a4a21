package object

import "github.com/collage/collage/internal/encoding/buffer"

// A step is what takes a replica to a version.
type step struct {
	version Version
	whole   bool // data is a snapshot, not a difference
	data    buffer.Slice
}

// cost includes the bookkeeping, so that a million tiny versions count for what they take.
func (s step) cost() int64 {
	if s.whole {
		return 0
	}
	return int64(len(s.data.Data)) + 128
}

// A backlog holds the versions that a replica has received and not applied. They may arrive
// out of order and twice: small ones overtake large ones, and paths change.
type backlog struct {
	arrived Version // the last of the unbroken run; zero before the snapshot
	ring    []step  // the run, from first for count steps
	first   int
	count   int
	early   map[Version]step
	bytes   int64
}

// wants reports whether a difference for v is new.
func (b *backlog) wants(v Version) bool {
	if v <= b.arrived {
		return false
	}
	_, held := b.early[v]
	return !held
}

// add takes a difference that it wants, or the snapshot that starts the run.
func (b *backlog) add(s step) {
	b.bytes += s.cost()
	if !s.whole && (b.arrived == 0 || s.version != b.arrived+1) {
		if b.early == nil {
			b.early = map[Version]step{}
		}
		b.early[s.version] = s
		return
	}
	if s.whole {
		for v, old := range b.early {
			if v <= s.version {
				delete(b.early, v)
				b.bytes -= old.cost()
				old.data.Release()
			}
		}
	}
	for ok := true; ok; s, ok = b.early[b.arrived+1] {
		delete(b.early, s.version)
		b.push(s)
	}
}

func (b *backlog) push(s step) {
	if b.count == len(b.ring) {
		grown := make([]step, max(2*b.count, 2))
		copy(grown[copy(grown, b.ring[b.first:]):], b.ring[:b.first])
		b.ring, b.first = grown, 0
	}
	b.ring[(b.first+b.count)&(len(b.ring)-1)] = s
	b.count++
	b.arrived = s.version
}

// pop returns the next step, whose data the caller releases.
func (b *backlog) pop() step {
	const roomKept = 4096
	s := b.ring[b.first]
	b.ring[b.first] = step{}
	b.first = (b.first + 1) & (len(b.ring) - 1)
	b.bytes -= s.cost()
	if b.count--; b.count == 0 && len(b.ring) > roomKept {
		b.ring, b.first = nil, 0
	}
	return s
}

// over reports whether the backlog is past limit. Two versions of any size are allowed.
func (b *backlog) over(limit int64) bool {
	versions := b.count + len(b.early)
	if b.count > 0 && b.ring[b.first].whole {
		versions--
	}
	return b.bytes > limit && versions > 2
}

func (b *backlog) clear() {
	for b.count > 0 {
		b.pop().data.Release()
	}
	for _, s := range b.early {
		s.data.Release()
	}
	*b = backlog{}
}
