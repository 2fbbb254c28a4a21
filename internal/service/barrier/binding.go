package barrier

import (
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A binding passes a tracker's answers to a participant, for as long as that is attached under the number.
type binding struct {
	participant *Participant
	number      uint64
}

func (b binding) apply(f func(p *Participant)) {
	p := b.participant
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attachment.Number == b.number {
		f(p)
	}
}

func (b binding) committed(first uint64, heights []int) {
	b.apply(func(p *Participant) { p.onCommitted(first, heights) })
}

func (b binding) released(r *tracker.Round) { b.apply(func(p *Participant) { p.onReleased(r) }) }

func (b binding) refused(r tracker.Refusal) { b.apply(func(p *Participant) { p.onRefused(r) }) }

func (b binding) newest(ticket uint64) { b.decided(ticket, 0, nil) }

func (b binding) decided(ticket, version uint64, err error) {
	b.apply(func(p *Participant) { p.onAnswer(ticket, version, err) })
}

func (b binding) tracking(handle uint64) {
	b.apply(func(p *Participant) { p.attachment.Entry.Handle = handle })
}

func (b binding) tell(kind wire.Kind, fields []byte) {
	r := wire.Read(fields)
	b.receive(nil, kind, &r)
}

func (b binding) ended(err error) { b.apply(func(p *Participant) { p.finish(err) }) }
