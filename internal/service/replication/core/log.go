package core

import (
	"github.com/collage/collage/internal/encoding/buffer"
)

// maxFrameVersions bounds what KeepFrames keeps when the frame number stands still.
const maxFrameVersions = 1 << 16

// maxRecent bounds the changes that a standby and its successor keep for followers that are behind.
const maxRecent = 256

// A log is the changes that lead to a master's newest version: those of the versions that it keeps
// for mapping, and before them any that it has yet to send.
type log struct {
	keep       int
	keepFrames uint64
	mirrors    bool // another master, whose frames it does not know

	newest, oldest Version // that can be mapped
	frame          uint64
	entries        []entry
	bytes          int64 // of all changes so far
	lastSize       int

	recent                   Version // the first of those that are kept for followers, or zero
	recentBytes, recentLimit int64
}

type entry struct {
	change *buffer.Buffer
	frame  uint64 // in which it was committed
}

func (l *log) keepsAny() bool { return l.keep > 0 || l.keepFrames > 0 }

// at is the change that makes version v.
func (l *log) at(v Version) entry { return l.entries[len(l.entries)-1-int(l.newest-v)] }

func (l *log) add(change *buffer.Buffer, frame uint64) {
	l.newest++
	l.bytes += cost(change.Len())
	l.entries = append(l.entries, entry{change.Retain(), max(frame, l.frame)})
	if l.lastSize = change.Len(); l.recent == 0 {
		return
	}
	l.recentBytes += cost(change.Len())
	for l.newest-l.recent >= maxRecent || l.recentBytes > l.recentLimit && l.newest-l.recent >= 2 {
		l.recentBytes -= cost(l.at(l.recent).change.Len())
		l.recent++
	}
}

// reaches reports whether it has the changes from version v to the newest.
func (l *log) reaches(v Version) bool {
	return v >= First && v <= l.newest && l.newest-v <= Version(len(l.entries))
}

// renumber is for a mirror's promotion.
func (l *log) renumber(newest Version) {
	shift := newest - l.newest
	l.newest, l.oldest, l.recent, l.mirrors = newest, l.oldest+shift, l.recent+shift, false
}

// expire moves on to a frame, and returns the changes that lead to the version that is then the oldest.
func (l *log) expire(frame uint64, expired []*buffer.Buffer) []*buffer.Buffer {
	l.frame = max(frame, l.frame)
	for l.newest-l.oldest > Version(l.keep) {
		// The oldest version was the newest until the frame of the change after it.
		next := l.at(l.oldest + 1)
		if !l.mirrors && l.frame-next.frame < l.keepFrames && l.newest-l.oldest <= maxFrameVersions {
			break
		}
		if l.oldest++; l.keepsAny() {
			expired = append(expired, next.change.Retain())
		}
	}
	return expired
}

// trim forgets the changes before the one that makes version v.
func (l *log) trim(v Version) {
	n := len(l.entries) - int(l.newest+1-v)
	for i := range n {
		l.entries[i].change.Release()
	}
	if clear(l.entries[:n]); n == len(l.entries) && cap(l.entries) <= 4 {
		l.entries = l.entries[:0] // keeps the storage
	} else {
		l.entries = l.entries[n:]
	}
}

// resolve turns Head and Oldest into numbers.
func (l *log) resolve(v Version) Version {
	switch v {
	case Head:
		return l.newest
	case Oldest:
		return l.oldest
	default:
		return v
	}
}

// cost includes the bookkeeping, so that a million tiny changes count for what they take.
func cost(size int) int64 { return int64(size) + 128 }
