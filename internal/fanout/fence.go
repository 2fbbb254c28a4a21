package fanout

import (
	"time"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/wait"
)

// FenceCopies is how many times a peer receives a notice that was sent with Fence.
const FenceCopies = 2

// Fence sends a notice on each of the link's connections, and never waits. Once the peer has
// every copy, it has all that was sent to it before, also through a group. Fence keeps fields.
func (f *Fanout) Fence(l *link.Link, kind wire.Kind, fields []byte) {
	notify := func() {
		l.Notify(kind, fields)
		l.NotifyAfter(link.Small+1, kind, fields)
	}
	var marks []mark
	f.each(l, func(r *receiver) {
		if r.sendDeferred(nil); len(r.unacked) > 0 {
			marks = append(marks, mark{r, r.epoch, r.acked + uint64(len(r.unacked))})
		}
	})
	if len(marks) == 0 {
		notify()
		return
	}
	f.spawn(func() {
		for _, m := range marks {
			for !m.passed() { // within ackPatience of the peer's last progress
				if wait.Sleep(f.ctx, time.Millisecond) != nil {
					return
				}
			}
		}
		notify()
	})
}

// A mark is a place in what was multicast to a peer.
type mark struct {
	receiver        *receiver
	epoch, messages uint64
}

// passed reports whether the messages before m are acknowledged, or were queued again on the link.
func (m mark) passed() bool {
	r := m.receiver
	r.writer.mu.Lock()
	defer r.writer.mu.Unlock()
	return r.epoch != m.epoch || r.acked >= m.messages
}
