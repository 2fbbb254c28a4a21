package node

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
)

const (
	// Casts are acknowledged after this long, or at once when they amount to ackBytes.
	ackDelay = 50 * time.Millisecond
	ackBytes = 1 << 20
	// maxList bounds a cast's list of recipients.
	maxList = 1 << 20
)

// A tuner reads one member's stream, and takes from it what is addressed to this node.
type tuner struct {
	node   *Node
	stream connection.Connection
	sender *Peer // of the message that is being read

	mu     sync.Mutex
	peer   *Peer // whose probe came through this stream
	epoch  uint64
	casts  uint64
	read   uint64
	owed   int64 // bytes of casts that are not acknowledged
	timer  *time.Timer
	timing bool
}

func (c *channel) accept() {
	for {
		stream, err := c.group.Accept(c.node.ctx)
		if err != nil {
			return
		}
		t := &tuner{node: c.node, stream: stream}
		if !c.node.Go(t.run) {
			_ = stream.Close()
		}
	}
}

func (t *tuner) run() {
	r := &compress.Receiver{
		From:     bufio.NewReaderSize(t, 16<<10),
		Measured: t.measured,
	}
	var err error
	for err == nil {
		err = t.next(r)
	}
	_ = t.stream.Close()
	t.node.log.Debug("multicast stream ended", "error", err)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peer != nil {
		t.tell(wire.KindCastAck)
		t.tell(wire.KindCastLost)
		t.peer = nil
	}
}

func (t *tuner) measured(pace compress.Pace) {
	if p := t.sender; p != nil {
		p.bulk.measured(&p.bulk.groupPace, pace)
	}
}

// Read counts progress, which shows the writer that a long message is arriving.
func (t *tuner) Read(p []byte) (int, error) {
	n, err := t.stream.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read += uint64(n)
	t.ackSoon()
	return n, err
}

func (t *tuner) ackSoon() {
	switch {
	case t.peer == nil || t.timing:
		return
	case t.timer == nil:
		t.timer = time.AfterFunc(ackDelay, t.ack)
	default:
		t.timer.Reset(ackDelay)
	}
	t.timing = true
}

func (t *tuner) ack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timing = false; t.peer != nil {
		t.tell(wire.KindCastAck)
	}
}

func (t *tuner) tell(kind wire.Kind) {
	t.owed = 0
	t.peer.Urgent(kind, make(wire.Fields, 0, 32).Uint(t.epoch).Uint(t.casts).Uint(t.read))
}

// next reads a list of recipients, and the message that follows it.
func (t *tuner) next(r *compress.Receiver) error {
	kind, size, err := r.Next()
	if err != nil || kind != wire.KindCast {
		return skip(r, err)
	}
	if size > maxList {
		return fmt.Errorf("a list of recipients has %d bytes", size)
	}
	list, err := buffer.Read(r, int(size))
	if err != nil {
		return err
	}
	from, numbers := t.node.addressed(list.B)
	list.Release()
	kind, size, err = r.Next()
	if err != nil || from == nil {
		return skip(r, err)
	}
	if kind == wire.KindProbe {
		t.probed(from, numbers[0])
		return r.Skip()
	}
	if err := t.node.checkLength(size); err != nil {
		return err
	}
	t.sender = from
	// The message is read behind room for its first field.
	const room = binary.MaxVarintLen64
	buf, err := buffer.Read(io.MultiReader(bytes.NewReader(make([]byte, room)), r), room+int(size))
	if err != nil {
		return err
	}
	defer buf.Release()
	from.receiving.Lock()
	for _, number := range numbers {
		field := make(wire.Fields, 0, room).Uint(number)
		data := buf.B[room-len(field):]
		copy(data, field)
		from.deliver(Message{Kind: kind, Data: data, buf: buf})
	}
	from.receiving.Unlock()
	t.delivered(from, len(numbers), size)
	return nil
}

func skip(r *compress.Receiver, err error) error {
	if err != nil {
		return err
	}
	return r.Skip()
}

// addressed finds this node in a list of recipients, by the tag of its link to the sender.
func (n *Node) addressed(list []byte) (from *Peer, numbers []uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for r := wire.Read(list); len(r.Rest()) > 0; {
		p, number := n.tags[r.Fixed()], r.Uint()
		if p != nil && r.Err() == nil && (from == nil || p == from) {
			from, numbers = p, append(numbers, number)
		}
	}
	return from, numbers
}

func (t *tuner) probed(by *Peer, epoch uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peer != by || t.epoch != epoch {
		t.peer, t.epoch, t.casts = by, epoch, 0
	}
	t.tell(wire.KindCastAck)
}

func (t *tuner) delivered(from *Peer, copies int, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peer != from {
		return
	}
	t.casts += uint64(copies)
	if t.owed += size; t.owed >= min(ackBytes, from.Window()/4) {
		t.tell(wire.KindCastAck)
	} else {
		t.ackSoon()
	}
}
