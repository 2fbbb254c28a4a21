package barrier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
)

// Config is that of a new barrier.
type Config struct {
	Name    string
	Height  int
	Grace   time.Duration // 0 for a strict barrier
	Tracker *node.Peer    // nil for the master's node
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
	p := s.newParticipant(directory.Of(s.node).NewEntry(directory.Barrier, cfg.Name), true)
	start := p.trackHere
	if cfg.Tracker != nil && cfg.Tracker != s.node.Self() {
		start = p.delegate
	}
	if err := start(cfg); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Participant) trackHere(cfg Config) error {
	s := p.service
	d, err := s.newDriver(p.entry, s.node.Self(), cfg.Height, cfg.Grace)
	if err != nil {
		return err
	}
	if err := p.bind(directory.Found{Entry: p.entry, Peer: s.node.Self()}); err != nil {
		d.close()
		return err
	}
	p.tracker.join(wire.Head)
	return directory.Of(s.node).Publish(p.entry)
}

// Map returns a new participant at a version.
func (s *Service) Map(ctx context.Context, key directory.Key, version uint64) (p *Participant, err error) {
	if version == wire.Next {
		return nil, errors.New("the version Next is for Sync")
	}
	targets := []attach.Target{{Key: key, Numbered: version != wire.Head}}
	_, err = attach.Open(ctx, s.node, directory.Barrier, targets, func(found []directory.Found) (int, error) {
		p = s.newParticipant(found[0].Entry, false)
		err := p.join(ctx, found[0], version)
		if to, ok := errors.AsType[*referral](err); ok {
			err = p.follow(ctx, to, version)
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

func (p *Participant) join(ctx context.Context, at directory.Found, version uint64) error {
	if err := p.bind(at); err != nil {
		return err
	}
	if err := p.trackerPeer.Throttle(ctx); err != nil {
		p.unbind() // so that Close sends no leave
		return err
	}
	p.tracker.join(version)
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.awaitStart(ctx)
	if err == nil && version > p.version && version < wire.Oldest {
		err = p.syncTo(ctx, version)
	}
	return err
}
