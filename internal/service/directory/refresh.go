package directory

import (
	"maps"
	"slices"
	"time"
)

const (
	// While a peer keeps nudging or is busy, the pause before it is asked again doubles between these.
	minPause = time.Millisecond
	maxPause = 100 * time.Millisecond
	// A peer that leaves this many queries of refreshes unanswered gets no more for now.
	maxRefreshing = 1024
)

// scheduleRefresh refreshes p at once, or after its pause. A nudge does not say which name has
// appeared, so a burst of them has to share one refresh.
func (d *Directory) scheduleRefresh(p *peer) {
	if p.timer != nil || p.link == nil || d.closed {
		return
	}
	elapsed := time.Since(p.refreshed)
	if elapsed > 2*maxPause {
		p.pause = 0
	}
	delay := p.pause - elapsed
	if p.refreshing >= maxRefreshing {
		delay = maxPause
	}
	if delay <= 0 {
		d.refresh(p)
		return
	}
	p.timer = time.AfterFunc(delay, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		p.timer = nil
		d.scheduleRefresh(p)
	})
}

// refresh asks p, and no other peer, for all that this node and its other peers wait for.
func (d *Directory) refresh(p *peer) {
	own := slices.Collect(maps.Keys(d.missing))
	watched := d.watches.deepNames(p)
	if len(own)+len(watched) == 0 {
		return
	}
	p.refreshed, p.pause = time.Now(), min(max(2*p.pause, minPause), maxPause)

	// A search that begins later must not get an answer that is older than itself.
	slots := make([][]slot, len(own))
	for i, k := range own {
		slots[i] = slices.Collect(maps.Keys(d.missing[k]))
	}
	onDone := func(busy bool) {
		if p.refreshing--; busy {
			d.scheduleRefresh(p)
		}
	}
	p.refreshing += len(p.ask(own, true, callbacks{func(a answer) {
		for _, h := range a.hits {
			for _, waiting := range slots[h.index] {
				waiting.fill(a.place(h))
			}
		}
	}, onDone}))
	p.refreshing += len(p.ask(watched, false, callbacks{func(a answer) {
		for _, h := range a.hits {
			d.watches.foundOn(p, watched[h.index].Name)
		}
	}, onDone}))
}
