package tracker

import (
	"fmt"
	"slices"
)

// A loss is the end of a strict barrier's member. Whether it breaks a survivor's entry depends on the
// version entered: a master that lowers the height before a member leaves has broken nothing.
type loss struct {
	number    uint64
	reason    string
	remaining int
	// The versions at the time. One made later is judged by the newest, as its entrants
	// have yet to learn of the loss.
	newest       uint64
	newestHeight int
	brokeCurrent bool
}

func (t *Tracker) breakFor(p *Participant, how string) {
	t.losses++
	current := t.list[0]
	l := &loss{
		number:       t.losses,
		reason:       fmt.Sprintf("the member on node %q (%v) %s, and %d remain", p.Name, p.Node, how, len(t.members)),
		remaining:    len(t.members),
		newest:       t.Newest(),
		newestHeight: t.newest().height,
		brokeCurrent: current.height > len(t.members),
	}
	broken := []*version{current}
	for _, m := range t.members {
		switch v := m.waiting; {
		case v == nil:
			if m.loss == nil || l.remaining <= m.loss.remaining {
				m.loss = l
			}
		case v.height > l.remaining:
			t.stopWaiting(m)
			m.broken = l
			t.refuseBroken(m)
			if !slices.Contains(broken, v) {
				broken = append(broken, v)
			}
		}
	}
	for _, v := range broken {
		if v.height > l.remaining {
			t.markBroken(v)
		}
	}
}

// applyLoss sets p.broken if its entry at a version has to fail for a loss.
func (t *Tracker) applyLoss(p *Participant, number uint64) {
	if l := p.loss; l != nil {
		v := t.at(number)
		breaks := l.brokeCurrent
		if number >= l.newest {
			breaks = l.newestHeight > l.remaining
		} else if v != nil {
			breaks = v.height > l.remaining
		}
		if breaks {
			p.loss, p.broken = nil, l
			if v != nil && number <= l.newest && v.height > len(t.members) {
				t.markBroken(v)
			}
		}
	}
}

func (t *Tracker) markBroken(v *version) {
	if v.broken = true; v != t.newest() {
		t.pass(v)
	}
}

func (t *Tracker) refuseBroken(p *Participant) {
	t.sink.Refuse(p, Refusal{Ticket: p.ticket, Break: p.broken.number, Reason: p.broken.reason})
}
