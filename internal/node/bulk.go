package node

import (
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/wait"
)

// A bulkLane carries large messages on a connection of their own, so that nothing small waits
// behind them. They are written from the sender's buffer, unless compression saves time,
// and read into the receiver's.
type bulkLane struct {
	lane
	sender   compress.Sender
	greeting []byte
	packet   []byte // the writer's

	mu       sync.Mutex
	queue    []bulkMessage
	finished bool
	// What this node has measured of the peer's blocks, and has yet to tell it.
	linkPace, groupPace compress.Pace
}

type bulkMessage struct {
	head []byte // with the frame's header
	body buffer.Slice
}

// newBulkLane returns a lane that sends the bytes of first, if any, before all messages.
func newBulkLane(p *Peer, conn connection.Connection, first []byte) *bulkLane {
	b := &bulkLane{greeting: first}
	b.init(p, conn)
	b.bytes.Add(int64(len(first)))
	return b
}

func (b *bulkLane) post(kind wire.Kind, head []byte, body buffer.Slice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return
	}
	b.finished = kind == wire.KindGoodbye
	b.push(bulkMessage{append(wire.AppendHeader(nil, kind, len(head)+len(body.Data)), head...), body.Retain()})
}

func (b *bulkLane) push(m bulkMessage) {
	b.queue = append(b.queue, m)
	b.bytes.Add(int64(len(m.head) + len(m.body.Data)))
	wait.Signal(b.wake)
}

// finish queues the goodbye as the lane's last message.
func (b *bulkLane) finish() { b.post(wire.KindGoodbye, nil, buffer.Slice{}) }

func (b *bulkLane) take() (m bulkMessage, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return m, false
	}
	m, b.queue[0] = b.queue[0], m
	b.queue = b.queue[1:]
	return m, true
}

func (b *bulkLane) write() {
	defer b.discard()
	if !b.writeAll(b.greeting) {
		return
	}
	for b.await() {
		for m, ok := b.take(); ok; m, ok = b.take() {
			sent := b.send(m)
			m.body.Release()
			if !sent {
				return
			}
		}
		if !b.emit(nil, nil, 0) {
			return
		}
	}
}

func (b *bulkLane) send(m bulkMessage) bool {
	if len(m.body.Data) == 0 || !b.peer.takesBlocks() {
		return b.emit(m.head, m.body.Data, len(m.head)+len(m.body.Data))
	}
	kind, _ := wire.ParseHeader(m.head)
	return b.sender.Send(kind, m.head[wire.HeaderSize:], m.body.Data, b.emit)
}

// emit writes frames that stand for covers bytes of the backlog, and with them any paces that are due.
func (b *bulkLane) emit(front, data []byte, covers int) bool {
	// The front shares a packet with the first bytes of data.
	lead := min(len(data), 4<<10)
	b.packet = append(append(b.packet[:0], front...), data[:lead]...)
	if paces := b.takePaces(); paces != nil {
		b.packet = append(paces, b.packet...)
	}
	b.bytes.Add(int64(len(b.packet) + len(data) - lead - covers))
	return b.writeAll(b.packet) && b.writeAll(data[lead:])
}

// measured adds to one of the lane's paces. They are summed, so a busy writer queues nothing.
func (b *bulkLane) measured(sum *compress.Pace, pace compress.Pace) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*sum = sum.Add(pace)
	wait.Signal(b.wake)
}

func (b *bulkLane) takePaces() (frames []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished { // nothing may follow the goodbye
		return nil
	}
	if b.linkPace.Bytes > 0 {
		frames = wire.AppendFrame(frames, wire.KindPace, b.linkPace.Fields(), nil)
	}
	if b.groupPace.Bytes > 0 {
		frames = wire.AppendFrame(frames, wire.KindGroupPace, b.groupPace.Fields(), nil)
	}
	b.linkPace, b.groupPace = compress.Pace{}, compress.Pace{}
	return frames
}

func (b *bulkLane) reported(kind wire.Kind, pace compress.Pace) {
	if kind == wire.KindPace {
		b.sender.Paced(pace)
		return
	}
	for _, h := range b.peer.hearers {
		h.channel.sender.Paced(pace)
	}
}

func (b *bulkLane) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.queue {
		m.body.Release()
	}
	b.queue, b.finished = nil, true
}

func (b *bulkLane) read() {
	r := &compress.Receiver{
		From:     heardFrom{b.conn, b.peer},
		Measured: func(pace compress.Pace) { b.measured(&b.linkPace, pace) },
		Reported: b.reported,
	}
	b.peer.laneEnded <- readError(b.peer.readFrames(r, func(m Message) {
		b.peer.receiving.Lock()
		defer b.peer.receiving.Unlock()
		b.peer.deliver(m)
	}))
}

// readFrames reads each frame of r into a buffer of its own, up to a goodbye or an error.
func (p *Peer) readFrames(r *compress.Receiver, deliver func(Message)) error {
	for {
		kind, size, err := r.Next()
		if err != nil {
			return err
		}
		if kind == wire.KindGoodbye {
			return errGoodbye
		}
		if err := p.node.checkLength(size); err != nil {
			return err
		}
		buf, err := buffer.Read(r, int(size))
		if err != nil {
			return err
		}
		deliver(Message{Kind: kind, Data: buf.B, buf: buf})
		buf.Release()
	}
}

// checkLength refuses a frame that is beyond Limits.Message, or beyond an int.
func (n *Node) checkLength(size int64) error {
	if limit := min(n.cfg.Limits.Message, math.MaxInt-2*headRoom); size-headRoom > limit {
		return fmt.Errorf("it sent a message of %d bytes, and Limits.Message is %d", size, limit)
	}
	return nil
}

// heardFrom counts bulk bytes as signs of life: on a full link, heartbeats may be late.
type heardFrom struct {
	io.Reader
	peer *Peer
}

func (h heardFrom) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	if n > 0 {
		h.peer.heard.Store(true)
		h.peer.traffic.received.Add(uint64(n))
	}
	return n, err
}
