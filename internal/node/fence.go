package node

import (
	"time"

	"github.com/collage/collage/internal/encoding/wire"
)

// FenceCopies is how many times a peer receives a message that was sent with Fence.
const FenceCopies = 2

// Fence sends a message on each of the link's connections, and never waits. Once the peer has
// every copy, it has all that was sent to it before, also through a group. Fence keeps fields.
func (p *Peer) Fence(kind wire.Kind, fields []byte) {
	tell := func() {
		p.Tell(kind, fields)
		p.TellAfter(Small+1, kind, fields)
	}
	var marks []castMark
	for _, h := range p.hearers {
		if m := h.mark(); !m.passed() {
			marks = append(marks, m)
		}
	}
	if len(marks) == 0 {
		tell()
		return
	}
	p.node.Go(func() {
		for _, m := range marks {
			for !m.passed() { // within ackPatience of the peer's last progress
				if sleep(p.node.ctx, time.Millisecond) != nil {
					return
				}
			}
		}
		tell()
	})
}

// A castMark is a place in what was cast to a peer.
type castMark struct {
	hearer       *hearer
	epoch, casts uint64
}

func (h *hearer) mark() castMark {
	h.channel.mu.Lock()
	defer h.channel.mu.Unlock()
	return castMark{h, h.epoch, h.acked + uint64(len(h.unacked))}
}

// passed reports whether the casts before m are acknowledged, or were queued again on the link.
func (m castMark) passed() bool {
	h := m.hearer
	h.channel.mu.Lock()
	defer h.channel.mu.Unlock()
	return h.epoch != m.epoch || h.acked >= m.casts
}
