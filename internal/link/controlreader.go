package link

import (
	"errors"
	"fmt"
	"io"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/wait"
)

const readSize = 64 << 10

// A controlReader cuts the control connection's bytes into messages. It is a poll.Receiver.
// It pauses while the answers to earlier messages are far from being sent.
type controlReader struct {
	link   *Link
	buf    []byte        // its length is what has arrived and is not delivered
	held   bool          // that includes whole frames
	paused chan struct{} // asks for a Resume
	over   bool
}

func newControlReader(l *Link) *controlReader {
	return &controlReader{link: l, buf: make([]byte, 0, readSize), paused: make(chan struct{}, 1)}
}

func (r *controlReader) Space() []byte {
	if r.held {
		r.advance(0)
	}
	if r.held {
		wait.Signal(r.paused)
		return nil
	}
	return r.buf[len(r.buf):cap(r.buf)]
}

func (r *controlReader) Filled(n int) {
	l := r.link
	l.heard.Store(true)
	l.received.Add(uint64(n))
	l.control.streak.Store(0)
	r.advance(n)
	if l.host.gathering.any.Load() && l.control.streak.Load() > 0 {
		l.control.flush() // the answers to what was just read
	}
}

// advance takes n more bytes, and delivers what it can.
func (r *controlReader) advance(n int) {
	r.link.receiving.Lock()
	rest, need := r.deliver(r.buf[:len(r.buf)+n])
	r.link.receiving.Unlock()

	if size := max(need, len(rest), readSize); size != cap(r.buf) {
		r.buf = make([]byte, 0, size)
	}
	if len(r.buf) > 0 && len(rest) == len(r.buf)+n {
		r.buf = rest // nothing was taken, so nothing moves
	} else {
		r.buf = append(r.buf[:0], rest...)
	}
}

// deliver returns the start of the first frame that it did not deliver, and that frame's length if it is known.
func (r *controlReader) deliver(data []byte) (rest []byte, need int) {
	for r.held = false; len(data) >= wire.HeaderSize && !r.over; {
		kind, size := wire.ParseHeader(data)
		if size > MaxNotice {
			r.Ended(fmt.Errorf("it sent a control message of %d bytes", size))
			break
		}
		end := wire.HeaderSize + int(size)
		if len(data) < end {
			return data, end
		}
		if r.held = r.link.control.notices.Load() > pauseNotices; r.held {
			return data, end
		}
		if kind == wire.KindGoodbye {
			r.Ended(ErrGoodbye)
			break
		}
		r.link.deliver(Message{Kind: kind, Data: data[wire.HeaderSize:end:end]})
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
		r.link.laneEnded <- readError(err)
	}
}

func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its connection ended without a goodbye")
	}
	return err
}
