package fanout

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/transport/group"
)

const (
	// Messages are acknowledged after this long, or at once when they amount to ackBytes.
	ackDelay = 50 * time.Millisecond
	ackBytes = 1 << 20
	// maxList bounds a message's list of recipients.
	maxList = 1 << 20
)

// A reader reads one member's stream, and takes from it what is addressed to this node.
type reader struct {
	fanout *Fanout
	stream connection.Connection
	sender *link.Link // of the message that is being read

	mu       sync.Mutex
	peer     *link.Link // whose probe came through this stream
	epoch    uint64
	messages uint64
	read     uint64
	owed     int64 // bytes of messages that are not acknowledged
	timer    *time.Timer
	timing   bool
}

func (f *Fanout) accept(g *group.Group) {
	for {
		stream, err := g.Accept(f.ctx)
		if err != nil {
			return
		}
		r := &reader{fanout: f, stream: stream}
		if !f.spawn(r.run) {
			_ = stream.Close()
		}
	}
}

func (r *reader) run() {
	frames := &compress.Receiver{
		From:     bufio.NewReaderSize(r, 16<<10),
		Measured: r.measured,
	}
	var err error
	for err == nil {
		err = r.next(frames)
	}
	_ = r.stream.Close()
	r.fanout.cfg.Log.Debug("multicast stream ended", "error", err)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.peer != nil {
		r.notify(wire.KindCastAck)
		r.notify(wire.KindCastLost)
		r.peer = nil
	}
}

func (r *reader) measured(pace compress.Pace) {
	if p := r.sender; p != nil {
		p.MeasuredGroup(pace)
	}
}

// Read counts progress, which shows the writer that a long message is arriving.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read += uint64(n)
	r.ackSoon()
	return n, err
}

func (r *reader) ackSoon() {
	switch {
	case r.peer == nil || r.timing:
		return
	case r.timer == nil:
		r.timer = time.AfterFunc(ackDelay, r.ack)
	default:
		r.timer.Reset(ackDelay)
	}
	r.timing = true
}

func (r *reader) ack() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timing = false; r.peer != nil {
		r.notify(wire.KindCastAck)
	}
}

func (r *reader) notify(kind wire.Kind) {
	r.owed = 0
	r.peer.Urgent(kind, make(wire.Fields, 0, 32).Uint(r.epoch).Uint(r.messages).Uint(r.read))
}

// next reads a list of recipients, and the message that follows it.
func (r *reader) next(frames *compress.Receiver) error {
	kind, size, err := frames.Next()
	if err != nil || kind != wire.KindCast {
		return skip(frames, err)
	}
	if size > maxList {
		return fmt.Errorf("a list of recipients has %d bytes", size)
	}
	list, err := buffer.Read(frames, int(size))
	if err != nil {
		return err
	}
	from, numbers := r.fanout.addressed(list.B)
	list.Release()
	kind, size, err = frames.Next()
	if err != nil || from == nil {
		return skip(frames, err)
	}
	if kind == wire.KindProbe {
		r.probed(from, numbers[0])
		return frames.Skip()
	}
	if err := r.fanout.cfg.Host.CheckLength(size); err != nil {
		return err
	}
	r.sender = from
	// The message is read behind room for its first field.
	const room = binary.MaxVarintLen64
	buf, err := buffer.Read(io.MultiReader(bytes.NewReader(make([]byte, room)), frames), room+int(size))
	if err != nil {
		return err
	}
	defer buf.Release()
	for _, number := range numbers {
		field := make(wire.Fields, 0, room).Uint(number)
		data := buf.B[room-len(field):]
		copy(data, field)
		from.Deliver(link.Message{Kind: kind, Data: data, Buf: buf})
	}
	r.delivered(from, len(numbers), size)
	return nil
}

func skip(frames *compress.Receiver, err error) error {
	if err != nil {
		return err
	}
	return frames.Skip()
}

// addressed finds this node in a list of recipients, by the tag of its link to the sender.
func (f *Fanout) addressed(list []byte) (from *link.Link, numbers []uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := wire.Read(list); len(r.Rest()) > 0; {
		p, number := f.links[r.Fixed()], r.Uint()
		if p != nil && r.Err() == nil && (from == nil || p == from) {
			from, numbers = p, append(numbers, number)
		}
	}
	return from, numbers
}

func (r *reader) probed(by *link.Link, epoch uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.peer != by || r.epoch != epoch {
		r.peer, r.epoch, r.messages = by, epoch, 0
	}
	r.notify(wire.KindCastAck)
}

func (r *reader) delivered(from *link.Link, copies int, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.peer != from {
		return
	}
	r.messages += uint64(copies)
	if r.owed += size; r.owed >= min(ackBytes, from.Hello().Window/4) {
		r.notify(wire.KindCastAck)
	} else {
		r.ackSoon()
	}
}
