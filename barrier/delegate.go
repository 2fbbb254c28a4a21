package barrier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/barrier/tracker"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/object"
)

// redialPause keeps a Map by name from spinning on a tracker that it cannot reach.
const redialPause = 100 * time.Millisecond

// A place is a tracker on another node than its master's. The master's node keeps the name and id,
// so the barrier is found from wherever its master is, and refers each join to the place.
type place struct {
	peer   *node.Peer
	handle uint64
}

func (p place) refer(to address) {
	to.peer.Urgent(kindReferred, to.begin(new([64]byte)).ID(p.peer.ID()).Texts(p.peer.Addresses()).Uint(p.handle))
}

// A referral ends a join on the master's node.
type referral struct {
	node      co.ID
	addresses []string
	handle    uint64
}

func (r *referral) Error() string { return fmt.Sprintf("it is tracked on node %v", r.node) }

// delegate is create for a barrier with TrackOn.
func (s *service) delegate(entry directory.Entry, height int, cfg config) (*Barrier, error) {
	p := cfg.tracker
	switch {
	case p.Node() != s.node:
		return nil, fmt.Errorf("its tracker, %v, is a peer of another node than the master's", p)
	case !p.Has(wire.Barriers):
		return nil, fmt.Errorf("%v cannot track it: its program does not import the package barrier", p)
	}
	b, err := s.newParticipant(directory.Found{Entry: entry, Peer: p}, true)
	if err != nil {
		return nil, fmt.Errorf("track on %v: %w", p, err)
	}
	p.Urgent(kindTrack, wire.Fields{}.Uint(b.number).ID(entry.ID).Text(entry.Name).Count(height).Int(int64(cfg.grace)))

	patience := s.node.Config().PeerTimeout
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	b.mu.Lock()
	if err = b.await(ctx, func() bool { return b.version != 0 }); err == nil {
		err = b.obstacle()
	}
	switch {
	case err == nil:
		// Under b.mu, so that the tracker's end finds the entry to withdraw.
		s.mu.Lock()
		s.delegated[entry.Handle] = place{p, b.handle}
		s.mu.Unlock()
		err = directory.Of(s.node).Publish(entry)
	case b.obstacle() == nil:
		err = fmt.Errorf("track on %v: %w: no answer in %v", p, object.ErrMasterGone, patience)
	default:
		err = fmt.Errorf("track on %v: %w", p, err)
	}
	b.mu.Unlock()
	if err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Barrier) tracking(handle uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handle = handle
}

func (s *service) unpublish(entry directory.Entry) {
	directory.Of(s.node).Withdraw(entry)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.delegated, entry.Handle)
}

// onTrack starts a tracker for another node's master. It lasts as long as that master's seat.
func (s *service) onTrack(at address, r *wire.Reader) error {
	entry := directory.Of(s.node).NewEntry(directory.Barrier, "")
	entry.ID, entry.Name = r.ID(), r.Text()
	height, grace := r.Below(tracker.MaxParticipants+1), time.Duration(r.Int())
	if r.Err() != nil || checkHeight(height) != nil || grace < 0 || len(entry.Name) > directory.MaxName {
		return wire.ErrMalformed
	}
	ear := &remoteEar{at}
	h, err := s.newHost(entry, at.peer, height, grace)
	if err != nil {
		ear.ended(lost(err))
		return nil
	}
	seat, err := s.admit(at, h, true)
	if err != nil {
		h.close()
		ear.ended(err)
		return nil
	}
	at.peer.Urgent(kindTracking, at.begin(new([64]byte)).Uint(entry.Handle))
	seat.join(object.Head)
	return nil
}

// follow joins the tracker that the master's node has named.
func (s *service) follow(ctx context.Context, entry directory.Entry, to *referral, v object.Version) (*Barrier, error) {
	p, err := s.node.Reach(ctx, to.node, to.addresses)
	if err == nil {
		entry.Handle = to.handle
		return s.join(ctx, directory.Found{Entry: entry, Peer: p}, v)
	}
	err = fmt.Errorf("reach its tracker, node %v: %w", to.node, err)
	if fault.Permanent(err) || errors.Is(err, node.ErrClosed) {
		return nil, err
	}
	select {
	case <-time.After(redialPause):
		return nil, lost(err)
	case <-ctx.Done():
		return nil, fmt.Errorf("%w (gave up: %w)", err, ctx.Err())
	}
}
