package rsp

import "encoding/binary"

// Every datagram is a header, a body, and a checksum or an AES-GCM tag. Integers are
// little-endian. A receiver ignores kinds and flags that it does not know, and whatever
// follows the fields that it knows.
//
//	header    magic u8, version u8, kind u8, flags u8, sender u64, number u64
//	data      offset u64, bytes...; the flags are log2 of the bytes between two reports
//	status    sent u64, n u16, n * reader u32 (must report), n u16, n * member u32 (must speak)
//	report    writer u64, next u64, room u32, seen u64, got u32, n u16, n * (skip, length uvarint)
//	greeting  tag [16], window u32, buffer u32, n u8, name [n], n u16, n * entry
//	entry     to u64, nonce u64, echo u64, revision u32, acked u32, want u32, turn u32,
//	          state u8, ask u8, start u64
//	goodbye   end u64
//
// The number counts a sender's datagrams of all kinds, so a repair has a new one. Offsets
// count the bytes of its stream. Both wrap around.
const (
	magic   = 0xC7
	version = 1

	headerSize = 20
	offsetSize = 8
	entrySize  = 50
)

const (
	kindData = iota + 1
	kindStatus
	kindReport
	kindGreeting
	kindGoodbye
)

const (
	flagAskAll = 1 // of a status: every reader must report
	flagCut    = 1 // of a goodbye: the last Write is incomplete
)

var le = binary.LittleEndian

type header struct {
	kind, flags    byte
	sender, number uint64
}

func (h header) append(b []byte) []byte {
	b = append(b, magic, version, h.kind, h.flags)
	return le.AppendUint64(le.AppendUint64(b, h.sender), h.number)
}

func parseHeader(d []byte) (header, bool) {
	if len(d) < headerSize || d[0] != magic || d[1] != version {
		return header{}, false
	}
	return header{kind: d[2], flags: d[3], sender: le.Uint64(d[4:]), number: le.Uint64(d[12:])}, true
}

// fields reads a body. Past its end it gives zeros, and is marked short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n int) []byte {
	if n > len(f.rest) {
		f.rest, f.short = nil, true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) uint(size int) uint64 {
	var b [8]byte
	copy(b[:], f.take(size))
	return le.Uint64(b[:])
}

func (f *fields) u8() byte    { return byte(f.uint(1)) }
func (f *fields) u16() int    { return int(f.uint(2)) }
func (f *fields) u32() uint32 { return uint32(f.uint(4)) }
func (f *fields) u64() uint64 { return f.uint(8) }

// length reads a varint that is at most a window.
func (f *fields) length() int64 {
	v, n := binary.Uvarint(f.rest)
	if n <= 0 || v > maxWindow {
		f.rest, f.short = nil, true
		return 0
	}
	f.rest = f.rest[n:]
	return int64(v)
}

// lists reads a list of members, and reports whether id is in it. The list has half of
// each id, as a false match only costs an answer.
func (f *fields) lists(id uint64) bool {
	for b := f.take(4 * f.u16()); len(b) > 0; b = b[4:] {
		if le.Uint32(b) == uint32(id) {
			return true
		}
	}
	return false
}

func appendList(b []byte, ids []uint32) []byte {
	b = le.AppendUint16(b, uint16(len(ids)))
	for _, id := range ids {
		b = le.AppendUint32(b, id)
	}
	return b
}

// A report is all that a reader has to say to one writer, so the latest replaces any lost.
type report struct {
	writer uint64
	next   uint64 // the first byte that has not arrived
	room   uint32 // how much fits from there
	seen   uint64 // the writer's highest datagram number that arrived
	got    uint32 // how many of its datagrams arrived
}

// append adds as many of the gaps as fit in limit bytes. next is r.next in their terms.
func (r report) append(b []byte, gaps spans, next int64, limit int) []byte {
	b = le.AppendUint64(le.AppendUint64(b, r.writer), r.next)
	b = le.AppendUint32(le.AppendUint64(le.AppendUint32(b, r.room), r.seen), r.got)
	count, n := len(b), 0
	b = append(b, 0, 0)
	for ; n < len(gaps) && len(b)+2*binary.MaxVarintLen32 <= limit; n++ {
		b = binary.AppendUvarint(b, uint64(gaps[n].from-next))
		b = binary.AppendUvarint(b, uint64(gaps[n].to-gaps[n].from))
		next = gaps[n].to
	}
	le.PutUint16(b[count:], uint16(n))
	return b
}

func (f *fields) report() report {
	return report{writer: f.u64(), next: f.u64(), room: f.u32(), seen: f.u64(), got: f.u32()}
}

// gaps reads those of a report, of which next is the first missing byte, into s.
func (f *fields) gaps(s spans, next int64) spans {
	s = s[:0]
	for n := f.u16(); n > 0 && !f.short; n-- {
		from := next + f.length()
		if next = from + f.length(); next > from {
			s = append(s, span{from, next})
		}
	}
	return s
}

// An entry is one member's whole side of its relation with another.
type entry struct {
	to          uint64
	nonce, echo uint64 // the sender's, and the last that it heard from the receiver
	revision    uint32 // of this entry
	acked       uint32 // the revision of the receiver's entry that the sender has
	want        uint32 // the turn at the receiver's stream that the sender asks for; 0 is none
	turn        uint32 // the receiver's turn at the sender's stream
	state       readerState
	ask         bool   // for an answer
	start       uint64 // of that turn
}

func (e entry) append(b []byte) []byte {
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, e.to), e.nonce), e.echo)
	b = le.AppendUint32(le.AppendUint32(b, e.revision), e.acked)
	b = le.AppendUint32(le.AppendUint32(b, e.want), e.turn)
	var ask byte
	if e.ask {
		ask = 1
	}
	return le.AppendUint64(append(b, byte(e.state), ask), e.start)
}

// entryFor reads a list of entries, and returns the one addressed to id.
func (f *fields) entryFor(id uint64) (entry, bool) {
	for b := f.take(entrySize * f.u16()); len(b) > 0; b = b[entrySize:] {
		if le.Uint64(b) == id {
			e := fields{rest: b}
			return entry{
				to: e.u64(), nonce: e.u64(), echo: e.u64(),
				revision: e.u32(), acked: e.u32(), want: e.u32(), turn: e.u32(),
				state: readerState(e.u8()), ask: e.u8() != 0, start: e.u64(),
			}, true
		}
	}
	return entry{}, false
}
