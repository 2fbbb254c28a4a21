// Package recfile reads and writes the files of recordings and saved objects. doc/internals/formats.md has the format.
package recfile

import (
	"hash/crc32"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
)

// Magic begins a file. Its line ends show a copy that has converted them.
const Magic = "\x89CoR\r\n\x1a\n"

const formatVersion = 1

// A Kind says what a Record holds.
type Kind byte

// The kinds of version 1. A reader skips those from firstOptional on.
const (
	Start Kind = iota + 1
	Barrier
	Snapshot
	Change
	End

	firstOptional = 128
)

// A Record has the fields that its Kind uses.
type Record struct {
	Kind Kind

	Began time.Time // Start

	Height int           // Barrier
	Grace  time.Duration // Barrier

	Name string    // Barrier, Snapshot
	ID   uuid.UUID // Snapshot

	// Snapshot and Change.
	Time    time.Duration // since the start
	Object  int           // counts them from 0
	Version uint64
	Data    []byte
}

// MaxObjects bounds the objects of one file.
const MaxObjects = 1 << 16

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendFields appends all of the payload but Data.
func (r *Record) appendFields(f wire.Fields) wire.Fields {
	switch r.Kind {
	case Start:
		return f.Int(r.Began.UnixNano())
	case Barrier:
		return f.Text(r.Name).Count(r.Height).Uint(uint64(r.Grace.Microseconds()))
	case Snapshot, Change:
		if f = f.Uint(uint64(r.Time.Microseconds())).Count(r.Object).Uint(r.Version); r.Kind == Snapshot {
			f = f.ID(r.ID).Text(r.Name)
		}
	default:
	}
	return f
}

func (r *Record) parse(payload []byte) error {
	f := wire.Read(payload)
	microseconds := func() time.Duration {
		n := f.Uint()
		if n >= 1<<53 {
			f.Fail()
		}
		return time.Duration(n) * time.Microsecond
	}
	switch r.Kind {
	case Start:
		r.Began = time.Unix(0, f.Int())
	case Barrier:
		r.Name, r.Height, r.Grace = f.Text(), f.Below(1<<30), microseconds()
	case Snapshot, Change:
		if r.Time, r.Object, r.Version = microseconds(), f.Below(MaxObjects), f.Uint(); r.Kind == Snapshot {
			r.ID, r.Name = f.ID(), f.Text()
		}
		if r.Data = f.Rest(); r.Version == 0 || r.Version >= 1<<63 {
			f.Fail()
		}
	case End:
	default:
		f.Fail()
	}
	return f.Err()
}
