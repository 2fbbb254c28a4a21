package node

import (
	"errors"
	"fmt"
	"io"

	"github.com/collage/collage/internal/encoding/wire"
)

const readSize = 64 << 10

// A controlReader cuts the control connection's bytes into messages. It is a poll.Receiver.
type controlReader struct {
	peer *Peer
	buf  []byte // its length is what has arrived and is not yet a whole frame
	over bool
}

func newControlReader(p *Peer) *controlReader {
	return &controlReader{peer: p, buf: make([]byte, 0, readSize)}
}

func (r *controlReader) Space() []byte { return r.buf[len(r.buf):cap(r.buf)] }

func (r *controlReader) Filled(n int) {
	p := r.peer
	p.heard.Store(true)
	p.traffic.received.Add(uint64(n))
	p.control.streak.Store(0)

	p.receiving.Lock()
	rest, need := r.deliver(r.buf[:len(r.buf)+n])
	p.receiving.Unlock()

	if p.node.gathering.any.Load() && p.control.streak.Load() > 0 {
		p.control.flush() // the answers to what was just read
	}
	if size := max(need, readSize); size != cap(r.buf) {
		r.buf = make([]byte, 0, size)
	}
	if len(r.buf) > 0 && len(rest) == len(r.buf)+n {
		r.buf = rest // nothing was taken, so nothing moves
	} else {
		r.buf = append(r.buf[:0], rest...)
	}
}

// deliver returns the start of the first incomplete frame, and that frame's length if it is known.
func (r *controlReader) deliver(data []byte) (rest []byte, need int) {
	for len(data) >= wire.HeaderSize && !r.over {
		kind, size := wire.ParseHeader(data)
		if size > MaxUrgent {
			r.Ended(fmt.Errorf("it sent a control message of %d bytes", size))
			break
		}
		end := wire.HeaderSize + int(size)
		if len(data) < end {
			return data, end
		}
		if kind == wire.KindGoodbye {
			r.Ended(errGoodbye)
			break
		}
		r.peer.deliver(Message{Kind: kind, Data: data[wire.HeaderSize:end:end]})
		data = data[end:]
	}
	if r.over {
		return nil, 0
	}
	return data, 0
}

func (r *controlReader) Ended(err error) {
	if !r.over {
		r.over = true
		r.peer.laneEnded <- readError(err)
	}
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its connection ended without a goodbye")
	}
	return err
}
