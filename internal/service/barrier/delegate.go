package barrier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/wait"
)

// redialPause keeps a Map by name from spinning on a tracker that it cannot reach.
const redialPause = 100 * time.Millisecond

// A place is a tracker on another node than its master's. The master's node keeps the name and id,
// so the barrier is found from wherever its master is, and refers each join to the place.
type place struct {
	peer   *node.Peer
	handle uint64
}

func (p place) refer(to attach.Address) {
	to.Peer.Urgent(kindReferred, begin(to, new([64]byte)).ID(p.peer.ID()).Texts(p.peer.Addresses()).Uint(p.handle))
}

// A referral ends a join on the master's node.
type referral struct {
	node      uuid.UUID
	addresses []string
	handle    uint64
}

func (r *referral) Error() string { return fmt.Sprintf("it is tracked on node %v", r.node) }

// delegate starts a new barrier's tracker on another node.
func (p *Participant) delegate(cfg Config) error {
	s, peer := p.service, cfg.Tracker
	switch {
	case peer.Node() != s.node:
		return fmt.Errorf("its tracker, %v, is a peer of another node than the master's", peer)
	case !peer.Has(wire.Barriers): // which can be so in the first release
		return fmt.Errorf("%v cannot track it: its program does not import the package barrier", peer)
	case cfg.StartWithin > 0 && !peer.Supports(wire.FeatureFailover):
		return fmt.Errorf("%v cannot track it: its release has no StartWithin", peer)
	}
	if err := p.bind(context.Background(), directory.Found{Entry: p.entry, Peer: peer}); err != nil {
		return fmt.Errorf("track on %v: %w", peer, err)
	}
	patience := s.node.Config().PeerTimeout
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	p.mu.Lock()
	defer p.mu.Unlock()
	track := begin(p.attachment.Address, new([64]byte)).ID(p.entry.ID).Text(p.entry.Name)
	if track = track.Count(cfg.Height).Int(int64(cfg.Grace)); peer.Supports(wire.FeatureFailover) && (cfg.Epoch > 0 || cfg.StartWithin > 0) {
		peer.Urgent(kindRankedTrack, track.Uint(cfg.Epoch).Int(int64(cfg.StartWithin)))
	} else {
		peer.Urgent(kindTrack, track)
	}
	err := p.awaitStart(ctx)
	switch {
	case p.obstacle() != nil:
		return fmt.Errorf("track on %v: %w", peer, p.obstacle())
	case err != nil:
		return fmt.Errorf("track on %v: %w: no answer in %v", peer, fault.ErrMasterGone, patience)
	}
	s.mu.Lock()
	s.delegated[p.entry.Handle] = place{peer, p.attachment.Entry.Handle}
	s.mu.Unlock()
	return nil
}

// onTrack starts a tracker for another node's master. It lasts as long as that master's registration.
func (s *Service) onTrack(at attach.Address, kind wire.Kind, r *wire.Reader) error {
	entry := directory.Of(s.node).NewEntry(directory.Barrier, "")
	entry.ID, entry.Name = r.ID(), r.Text()
	height, grace := r.Below(tracker.MaxParticipants+1), time.Duration(r.Int())
	o := &origin{Config: tracker.Config{Grace: grace}}
	if kind == kindRankedTrack {
		o.Epoch, o.StartWithin = r.Uint(), time.Duration(r.Int())
	}
	if r.Err() != nil || CheckHeight(height) != nil || grace < 0 || len(entry.Name) > directory.MaxName {
		return wire.ErrMalformed
	}
	master := &remoteParticipant{at}
	d, err := s.newDriver(entry, at.Peer, o, firstState(height))
	if err != nil {
		master.ended(attach.Lost(err))
		return nil
	}
	reg, err := s.register(at, d, true)
	if err != nil {
		d.close()
		master.ended(err)
		return nil
	}
	at.Peer.Urgent(kindTracking, begin(at, new([64]byte)).Uint(entry.Handle))
	reg.join(joining{version: wire.Head})
	return nil
}

// joinReferred joins the tracker that the master's node has named.
func (p *Participant) joinReferred(ctx context.Context, master directory.Entry, to *referral, version uint64) error {
	p.leave(ctx)
	peer, err := p.service.node.Reach(ctx, to.node, to.addresses)
	if err == nil {
		at := directory.Found{Entry: master, Peer: peer}
		at.Handle = to.handle
		return p.join(ctx, at, version)
	}
	err = fmt.Errorf("reach its tracker, node %v: %w", to.node, err)
	if fault.Permanent(err) || errors.Is(err, node.ErrClosed) {
		return err
	}
	if gaveUp := wait.Sleep(ctx, redialPause); gaveUp != nil {
		return fmt.Errorf("%w (gave up: %w)", err, gaveUp)
	}
	return attach.Lost(err)
}
