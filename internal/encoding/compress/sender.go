package compress

import (
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
)

// A Sender cuts the messages of one link or group into blocks. Its zero value is ready.
type Sender struct {
	mu     sync.Mutex
	policy policy
}

// An Emit sends front and then data, which together are whole frames, and reports whether it could.
// They stand for covers bytes of the message's header, head and body. It must not keep either.
type Emit func(front, data []byte, covers int) bool

// Paced takes a receiver's report. It may be called during Send.
func (s *Sender) Paced(pace Pace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy.paced(pace)
}

// Send emits a message whose body is not empty. What is not compressed is emitted as a slice of body.
// Calls must not overlap.
func (s *Sender) Send(kind wire.Kind, head, body []byte, emit Emit) bool {
	var scratch buffer.Slice
	defer func() { scratch.Release() }()
	front := wire.AppendHeader(make([]byte, 0, 4*wire.HeaderSize+len(head)), wire.KindBlocks, wire.HeaderSize)
	front = wire.AppendHeader(front, kind, len(head)+len(body))
	covers := wire.HeaderSize + len(head)
	for len(body) > 0 {
		data, n := s.block(body, &scratch)
		if len(data) == n {
			front = append(wire.AppendHeader(front, wire.KindPlain, len(head)+n), head...)
		} else {
			if len(head) > 0 {
				front = wire.AppendFrame(front, wire.KindPlain, head, nil)
			}
			front = wire.AppendHeader(front, wire.KindPacked, len(data))
		}
		if !emit(front, data, covers+n) {
			return false
		}
		front, head, body, covers = front[:0], nil, body[n:], 0
	}
	return true
}

// block returns what to send for the first n bytes of body. It is compressed if it is shorter than n.
func (s *Sender) block(body []byte, scratch *buffer.Slice) (data []byte, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	act, n := s.policy.next(len(body))
	if act == sample {
		// From the middle of the block, as a message often starts unlike its bulk.
		s.compress(body[(min(len(body), BlockSize)-n)/2:][:n], scratch)
		act, n = s.policy.next(len(body))
	}
	if act == sample { // a report came in between
		act, n = pack, min(len(body), BlockSize)
	}
	if data = body[:n]; act == pack {
		data = s.compress(data, scratch)
	}
	s.policy.sent(n, len(data))
	return data, n
}

// compress returns in, or a shorter form of it in scratch. It unlocks meanwhile.
func (s *Sender) compress(in []byte, scratch *buffer.Slice) []byte {
	s.mu.Unlock()
	if scratch.Buf == nil {
		scratch.Buf = buffer.Get(s2.MaxEncodedLen(BlockSize))
	}
	start := time.Now()
	out := s2.Encode(scratch.Buf.B, in) //nolint:staticcheck // S2 is frozen in favour of another module, and its format is stable
	took := time.Since(start)
	s.mu.Lock()
	if s.policy.compressed(len(in), len(out), took) {
		return out
	}
	return in
}
