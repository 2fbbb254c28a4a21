package rsp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	// Never is the deadline of a member that has nothing more to do.
	Never = time.Duration(math.MaxInt64)
	// MaxMembers is how many others a member keeps track of. It drops the datagrams of more.
	MaxMembers = 1024
	// MinDatagram and MaxDatagram bound Config.Datagram.
	MinDatagram, MaxDatagram = 256, 65507
	// MaxName is how many bytes of a name the others hear.
	MaxName = 128

	minWindow, maxWindow = 4 << 10, 1 << 30
)

// Config describes one member. Only Rand is required.
type Config struct {
	// Rand gives the member's id, its nonces and its delays. Outside a simulation it must
	// be unpredictable.
	Rand *rand.Rand
	// Group tells groups apart that hear each other's datagrams.
	Group string
	// Key encrypts and authenticates. It is 32 uniformly random bytes, or nil for a checksum.
	Key []byte
	// Tag and Name are announced to the others.
	Tag  [16]byte
	Name string
	// Datagram is the largest UDP payload to send. The default is 1472.
	Datagram int
	// Window is how much of each stream is buffered. The default is 4 MiB.
	Window int
	// Buffer is the size of the socket's receive buffer, which writers will not overrun.
	// The default is 4 MiB.
	Buffer int
	// Bandwidth caps data and repairs, in bytes a second. The default is no cap.
	Bandwidth int64
	// Patience is how long a peer may be silent, or a reader make no progress. The default
	// is 5 s. While no data waits for it, a peer may be silent for 100 ms a member, up to 4 s.
	Patience time.Duration
	// FirstOffset and FirstNumber start the stream's offsets and the datagram numbers.
	FirstOffset, FirstNumber uint64
}

func (c *Config) complete() error {
	c.Datagram = cmp.Or(c.Datagram, 1472)
	c.Window = cmp.Or(c.Window, 4<<20)
	c.Buffer = min(cmp.Or(c.Buffer, 4<<20), maxWindow)
	c.Patience = min(cmp.Or(c.Patience, 5*time.Second), 24*time.Hour)
	c.Name = strings.ToValidUTF8(c.Name[:min(len(c.Name), MaxName)], "")
	switch {
	case c.Rand == nil:
		return errors.New("no source of random numbers")
	case c.Datagram < MinDatagram || c.Datagram > MaxDatagram:
		return fmt.Errorf("a datagram of %d bytes is outside %d to %d", c.Datagram, MinDatagram, MaxDatagram)
	case c.Window < max(minWindow, 2*c.Datagram) || c.Window > maxWindow:
		return fmt.Errorf("a window of %d bytes is outside %d to %d", c.Window, max(minWindow, 2*c.Datagram), maxWindow)
	case c.Patience < time.Millisecond:
		return fmt.Errorf("a patience of %v is under a millisecond", c.Patience)
	case c.Buffer < 0 || c.Bandwidth < 0:
		return errors.New("the buffer size or the bandwidth is negative")
	}
	return nil
}

// Stats are a member's counters and gauges.
type Stats struct {
	Members       int    // the others that it has shaken hands with
	BytesSent     uint64 // of its stream, without repairs
	BytesReceived uint64 // of the others' streams, in order
	RepairsSent   uint64 // datagrams
	RepairsAsked  uint64 // gaps, each time that one was reported
	Dropped       uint64 // datagrams that were stray, truncated, foreign or replayed
	Evictions     uint64
	Rate          int64  // stream bytes sent a second, lately
	Window        int64  // bytes written and not acknowledged
	Slowest       string // the name of the reader that is furthest behind
}

// EventKind tells what an Event is about.
type EventKind int

const (
	// Opened brings a new Stream.
	Opened EventKind = iota + 1
	// Readable says that a Stream whose last Read returned nothing has bytes, or has ended.
	Readable
	// Evicted names a reader that this member no longer waits for.
	Evicted
	// Barred names an evicted reader that has failed its first test, and gets no turn until it passes one.
	Barred
)

// An Event is news for the member's owner.
type Event struct {
	Kind   EventKind
	Stream *Stream
	Tag    [16]byte // Tag and Name are those of an evicted reader
	Name   string
	Cause  error // why it is barred
}
