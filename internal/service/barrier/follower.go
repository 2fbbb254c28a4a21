package barrier

import (
	"context"
	"errors"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/service/directory"
)

// keepFollowing is called with p.mu held, after the end of a binding.
func (p *Participant) keepFollowing() {
	if p.attachment.Role == directory.Plain || !p.mapped || p.closed || p.lost != nil || !attach.IsGone(p.end) {
		return
	}
	p.lost = p.end
	p.search.Start(p.service.node, p.entry, p.rejoin, func(ctx context.Context, err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if ctx.Err() == nil {
			p.lost, p.end = nil, err
			p.wakeAll()
		}
	})
}

// rejoin joins the next tracker, at the participant's version if that is of the same barrier.
func (p *Participant) rejoin(ctx context.Context, to directory.Found) error {
	p.mu.Lock()
	version := uint64(wire.Head)
	if to.ID == p.entry.ID {
		version = p.number
	}
	p.mu.Unlock()
	p.leave(ctx) // a tracker that is superseded may not know it yet
	if err := p.joinOrReferred(ctx, to, version); err != nil {
		return err
	}
	p.mu.Lock()
	t, round := p.tracker, p.round
	isNews := round.Number > p.trackerRound
	p.mu.Unlock()
	if isNews {
		t.say(kindRecall, appendWholeRound(nil, &round))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := errors.Join(ctx.Err(), p.end); err != nil {
		return err
	}
	p.lost = nil
	p.wakeAll()
	return nil
}

// onMirror starts afresh with each tracker. The old record serves until then.
func (p *Participant) onMirror(r *wire.Reader) {
	m := p.mirror
	if m == nil || m.origin != p.told {
		m = &mirror{origin: p.told, object: p.joining.ID}
	}
	if m.read(r); r.Err() == nil {
		p.mirror = m
	}
}

// HasMaster reports whether the participant has a tracker.
func (p *Participant) HasMaster() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost == nil && p.obstacle() == nil
}

// AwaitMaster returns once a follower has one.
func (p *Participant) AwaitMaster(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.lost != nil && !p.closed {
		if err := p.paused.Wait(ctx, &p.mu, p.sleeper); err != nil {
			return err
		}
	}
	return p.obstacle()
}
