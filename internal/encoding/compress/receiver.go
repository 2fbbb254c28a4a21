package compress

import (
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
)

const (
	// A message may outgrow its bytes on the wire by freeGrowth, and beyond that by a factor of
	// maxGrowth: otherwise a few kilobytes could fill a node's memory. A policy stays well below.
	freeGrowth = 64 << 20
	maxGrowth  = 2 * maxShrink

	// A pace is reported once it amounts to either of these, so that one burst can't pass for speed.
	reportBytes = 1 << 20
	reportTime  = 5 * time.Millisecond

	maxPaceFrame = 256
)

// Fields is p as the payload of a frame.
func (p Pace) Fields() wire.Fields { return wire.Fields{}.Int(p.Bytes).Int(int64(p.Time)) }

// Add returns the sum of two paces.
func (p Pace) Add(q Pace) Pace { return Pace{p.Bytes + q.Bytes, p.Time + q.Time} }

// A Receiver reads the frames of one stream, and hides that some come in blocks.
// After Next, Read gives the frame's payload.
type Receiver struct {
	From io.Reader
	// Measured is told how fast blocks arrive, which their sender needs to know.
	Measured func(Pace)
	// Reported is given the pace frames of the stream. Without it they are dropped.
	Reported func(kind wire.Kind, pace Pace)

	header   [wire.HeaderSize]byte
	inBlocks bool
	left     int64  // of the payload, beyond the blocks that have begun
	plain    int64  // of the present block, or of a frame that is not in blocks
	spill    []byte // of a compressed block that did not fit a Read
	growth   int64  // what the message may still grow by
	pace     Pace   // not yet reported
	timing   bool   // whether the present block counts towards it
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", wire.ErrMalformed, fmt.Sprintf(format, args...))
}

// Next returns the next frame's header. The payload of the last must have been read.
// The size is a peer's claim, and nothing has been allocated for it.
func (r *Receiver) Next() (kind wire.Kind, size int64, err error) {
	r.inBlocks, r.timing, r.left, r.plain, r.spill = false, false, 0, 0, nil
	if kind, size, err = r.frame(); err != nil {
		return 0, 0, err
	}
	if kind != wire.KindBlocks {
		r.plain = size
		return kind, size, nil
	}
	if size != wire.HeaderSize {
		return 0, 0, malformed("blocks are announced in %d bytes", size)
	}
	if kind, size, err = r.readHeader(); err != nil {
		return 0, 0, err
	}
	r.inBlocks, r.left, r.growth = true, size, freeGrowth
	return kind, size, nil
}

func (r *Receiver) readHeader() (wire.Kind, int64, error) {
	_, err := io.ReadFull(r.From, r.header[:])
	kind, size := wire.ParseHeader(r.header[:])
	return kind, size, err
}

// frame returns the next header that is not a pace's. Those may come between blocks.
func (r *Receiver) frame() (wire.Kind, int64, error) {
	for {
		kind, size, err := r.readHeader()
		if err != nil || kind != wire.KindPace && kind != wire.KindGroupPace {
			return kind, size, err
		}
		if size > maxPaceFrame {
			return 0, 0, malformed("a pace has %d bytes", size)
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(r.From, payload); err != nil {
			return 0, 0, err
		}
		fields := wire.Read(payload)
		pace := Pace{fields.Int(), time.Duration(fields.Int())}
		if fields.Err() != nil {
			return 0, 0, malformed("a pace ends early")
		}
		if r.Reported != nil {
			r.Reported(kind, pace)
		}
	}
}

// Skip drops the payload. Blocks are not decoded: Next returns them as frames, to be skipped in turn.
func (r *Receiver) Skip() error {
	if r.inBlocks || r.plain == 0 {
		return nil
	}
	_, err := io.CopyN(io.Discard, r.From, r.plain)
	return err
}

// Read puts plain bytes straight into p, and decodes into p if a whole block fits.
func (r *Receiver) Read(p []byte) (int, error) {
	if len(r.spill) > 0 {
		n := buffer.Move(p, r.spill)
		r.spill = r.spill[n:]
		return n, nil
	}
	if r.plain > 0 {
		return r.readPlain(p)
	}
	if r.left == 0 {
		return 0, io.EOF
	}
	kind, size, err := r.frame()
	switch {
	case err != nil:
		return 0, err
	case kind != wire.KindPlain && kind != wire.KindPacked:
		return 0, malformed("a frame of kind %#04x is among a message's blocks", uint16(kind))
	case size == 0 || size > r.left || kind == wire.KindPacked && size > BlockSize:
		return 0, malformed("a block has %d bytes, and its message lacks %d", size, r.left)
	}
	r.growth += maxGrowth * size
	r.timing = size >= minTimed
	if kind == wire.KindPacked {
		return r.readPacked(p, int(size))
	}
	r.left, r.plain, r.growth = r.left-size, size, r.growth-size
	return r.readPlain(p)
}

func (r *Receiver) readPlain(p []byte) (int, error) {
	n, err := r.fill(p[:min(int64(len(p)), r.plain, maxPlain)])
	r.plain -= int64(n)
	return n, err
}

func (r *Receiver) readPacked(p []byte, size int) (int, error) {
	scratch := buffer.Get(size)
	defer scratch.Release()
	packed := scratch.B[:size]
	if _, err := r.fill(packed); err != nil {
		return 0, err
	}
	n, err := s2.DecodedLen(packed)
	if err != nil || n == 0 || int64(n) > min(r.left, BlockSize) {
		return 0, malformed("a block claims to hold %d bytes, and its message lacks %d", n, r.left)
	}
	if r.growth -= int64(n); r.growth < 0 {
		return 0, malformed("a message is more than %d times its size on the wire", maxGrowth)
	}
	r.left -= int64(n)
	out, err := s2.Decode(p[:0:len(p)], packed) // allocates if p is too short
	if err != nil {
		return 0, malformed("%v", err)
	}
	if n > len(p) {
		n = buffer.Move(p, out)
		r.spill = out[n:]
	}
	return n, nil
}

// fill reads a part of one block. The sender wrote that in one go, so the wait is the link's alone.
func (r *Receiver) fill(p []byte) (int, error) {
	if !r.timing {
		return io.ReadFull(r.From, p)
	}
	start := time.Now()
	n, err := io.ReadFull(r.From, p)
	r.pace = r.pace.Add(Pace{int64(n), time.Since(start)})
	if err == nil && (r.pace.Bytes >= reportBytes || r.pace.Time >= reportTime) {
		r.Measured(r.pace)
		r.pace = Pace{}
	}
	return n, err
}
