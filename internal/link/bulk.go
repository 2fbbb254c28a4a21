package link

import (
	"io"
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
	compressor compress.Sender
	greeting   []byte
	lender     *lender // with the borrower, nil unless the connection carries files
	borrower   *borrower

	// The writer's.
	packet []byte
	room   Room // what is left of the present message's

	mu       sync.Mutex
	queue    fairQueue
	finished bool
	// What this node has measured of the peer's blocks, and has yet to tell it.
	linkPace, groupPace compress.Pace
}

func newBulkLane(l *Link, conn connection.Connection, greeting []byte) *bulkLane {
	b := &bulkLane{greeting: greeting}
	b.init(l, conn)
	if f, ok := conn.(files); ok && f.CarriesFiles() {
		b.lender, b.borrower = &lender{files: f, answers: make(chan bool, 1), loans: map[uint64]buffer.Slice{}}, &borrower{link: l, files: f}
		buffer.AddBorrowers(1)
	}
	return b
}

func (b *bulkLane) post(room Room, kind wire.Kind, head []byte, body buffer.Slice) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return
	}
	b.finished = kind == wire.KindGoodbye
	front := wire.AppendHeader(make([]byte, 0, wire.HeaderSize+len(head)), kind, len(head)+len(body.Data))
	b.queue.push(&bulkMessage{head: append(front, head...), body: body.Retain(), room: room})
	wait.Signal(b.wake)
}

// finish queues the goodbye as the lane's last message.
func (b *bulkLane) finish() { b.post(Room{}, wire.KindGoodbye, nil, buffer.Slice{}) }

func (b *bulkLane) take() *bulkMessage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.queue.pop()
}

func (b *bulkLane) write() {
	defer b.discard()
	if !b.writeAll(b.greeting) {
		return
	}
	for b.await() {
		for m := b.take(); m != nil; m = b.take() {
			if !b.send(m) {
				return
			}
		}
		if !b.emit(nil, nil, 0) {
			return
		}
	}
}

func (b *bulkLane) send(m *bulkMessage) bool {
	b.room = m.room
	defer b.room.Release()
	defer m.body.Release()
	if b.lender != nil {
		if taken, ok := b.lend(m); taken || !ok {
			return ok
		}
	}
	// In shared memory, compressing could save no time.
	if len(m.body.Data) == 0 || !b.link.Supports(wire.FeatureBlocks) || b.lender != nil {
		return b.emit(m.head, m.body.Data, 0)
	}
	kind, _ := wire.ParseHeader(m.head)
	return b.compressor.Send(kind, m.head[wire.HeaderSize:], m.body.Data, b.emit)
}

// emit writes frames that stand for covers bytes of the present message, and with them any paces that are due.
func (b *bulkLane) emit(front, data []byte, covers int) bool {
	// The front shares a packet with the first bytes of data.
	lead := min(len(data), 4<<10)
	b.packet = append(append(b.packet[:0], front...), data[:lead]...)
	if paces := b.takePaces(); paces != nil {
		b.packet = append(paces, b.packet...)
	}
	ok := b.writeAll(b.packet) && b.writeAll(data[lead:])
	if freed := min(int64(covers), b.room.size); freed > 0 {
		b.room.size -= freed
		b.link.large.release(&b.room.sender.large, freed)
	}
	return ok
}

// MeasuredGroup tells the peer how fast its blocks arrive through a multicast group.
func (l *Link) MeasuredGroup(pace compress.Pace) { l.bulk.measured(&l.bulk.groupPace, pace) }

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
		b.compressor.Paced(pace)
	} else {
		b.link.handler.GroupPaced(pace)
	}
}

func (b *bulkLane) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for m := b.queue.pop(); m != nil; m = b.queue.pop() {
		m.body.Release()
	}
	b.finished = true
}

// endLoans follows the end of the lane's reader and writer.
func (b *bulkLane) endLoans() {
	if b.lender != nil {
		b.lender.close()
		b.borrower.close()
		buffer.AddBorrowers(-1)
	}
}

func (b *bulkLane) read() {
	b.link.laneEnded <- readError(b.readFrames(&compress.Receiver{
		From:     countingReader{b.conn, b.link},
		Measured: func(pace compress.Pace) { b.measured(&b.linkPace, pace) },
		Reported: b.reported,
	}))
}

// readFrames reads each frame of r into a buffer of its own, up to a goodbye or an error.
func (b *bulkLane) readFrames(r *compress.Receiver) error {
	for {
		kind, size, err := r.Next()
		if err != nil {
			return err
		}
		if kind == wire.KindGoodbye {
			return ErrGoodbye
		}
		if err := b.link.host.CheckLength(size); err != nil {
			return err
		}
		buf, err := buffer.Read(r, int(size))
		if err != nil {
			return err
		}
		if kind == wire.KindLoan {
			err = b.borrower.receive(buf.B)
		} else {
			b.link.Deliver(Message{Kind: kind, Data: buf.B, Buf: buf})
		}
		if buf.Release(); err != nil {
			return err
		}
	}
}

// A countingReader takes bulk bytes for signs of life: on a full link, heartbeats may be late.
type countingReader struct {
	io.Reader
	link *Link
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.link.heard.Store(true)
		r.link.received.Add(uint64(n))
	}
	return n, err
}
