package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// Config is that of a new barrier.
type Config struct {
	Name   string
	Height int
	Epoch  uint64
	tracker.Config
	Tracker *node.Peer // nil for the master's node
}

// CheckHeight refuses a height that no barrier can have.
func CheckHeight(height int) error {
	if height < 1 || height > tracker.MaxParticipants {
		return fmt.Errorf("height %d is not between 1 and %d", height, tracker.MaxParticipants)
	}
	return nil
}

// Create makes a barrier, and returns its master.
func (s *Service) Create(cfg Config) (*Participant, error) {
	entry := directory.Of(s.node).NewEntry(directory.Barrier, cfg.Name)
	entry.Epoch = cfg.Epoch
	p := s.newParticipant(entry, true, directory.Plain)
	start := p.trackHere
	if cfg.Tracker != nil && cfg.Tracker != s.node.Self() {
		start = p.delegate
	}
	err := start(cfg)
	if err == nil {
		err = p.publish()
	}
	switch {
	case errors.Is(err, fault.ErrSuperseded): // as it would be if the news came a moment later
		p.Superseded(err)
	case err != nil:
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Participant) publish() error {
	err := directory.Of(p.service.node).Publish(p.entry, p, 0)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end != nil { // a tracker on another node has gone meanwhile
		p.service.unpublish(p.entry)
	}
	return err
}

func (p *Participant) trackHere(cfg Config) error {
	s := p.service
	d, err := s.newDriver(p.entry, s.node.Self(), &origin{lineage.Lineage{Epoch: cfg.Epoch}, cfg.Config}, firstState(cfg.Height))
	if err != nil {
		return err
	}
	if err := p.bind(context.Background(), directory.Found{Entry: p.entry, Peer: s.node.Self()}); err != nil {
		d.close()
		return err
	}
	p.tracker.join(joining{version: wire.Head})
	return nil
}

// Map returns a new participant at a version.
func (s *Service) Map(ctx context.Context, key directory.Key, version uint64, role directory.Role) (p *Participant, err error) {
	if version == wire.Next {
		return nil, errors.New("the version Next can only be given to Sync")
	}
	targets := []attach.Target{{Key: key, Numbered: wire.IsNumber(version)}}
	_, err = attach.Open(ctx, s.node, directory.Barrier, targets, func(found []directory.Found) (int, error) {
		p = s.newParticipant(found[0].Entry, false, role)
		err := p.joinOrReferred(ctx, found[0], version)
		if err == nil {
			err = p.begin(ctx, version)
		}
		if err != nil {
			p.Close()
		}
		return 0, err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// begin ends a Map.
func (p *Participant) begin(ctx context.Context, version uint64) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if version < wire.Oldest {
		err = p.syncTo(ctx, version)
	}
	if p.mapped = err == nil; p.mapped {
		p.keepFollowing()
	}
	return err
}

func (p *Participant) joinOrReferred(ctx context.Context, at directory.Found, version uint64) error {
	err := p.join(ctx, at, version)
	if to, ok := errors.AsType[*referral](err); ok {
		err = p.joinReferred(ctx, at.Entry, to, version)
	}
	return err
}

func (p *Participant) join(ctx context.Context, at directory.Found, version uint64) error {
	if err := at.Peer.Throttle(ctx); err != nil {
		return err
	}
	if err := p.bind(ctx, at); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t, role, ranks := p.tracker, p.attachment.Role, p.trackerPeer.Supports(wire.FeatureFailover)
	if role == directory.Standby && !ranks {
		return errors.New("its tracker runs an older release, which has no standbys")
	}
	q := joining{version, ranks && (at.Epoch > 0 || role != directory.Plain), role, p.serial, p.mapped}
	p.mu.Unlock()
	t.join(q)
	p.mu.Lock()
	return p.awaitStart(ctx)
}
