package coproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/lease"
	"github.com/collage/collage/internal/node"
)

// A holder numbers its leases itself, so that it can release one whose grant it never saw.
// The lender looks a number up together with the link that it came by.
var (
	reportCommand  = co.NewCommand[uint64, stamped]("co:devices") // waits for a stamp other than this
	acquireCommand = co.NewCommand[ask, grant]("co:lease")
	holdCommand    = co.NewCommand[uint64, struct{}]("co:lease-hold") // returns when the lease has ended
	releaseCommand = co.NewCommand[uint64, struct{}]("co:lease-release")

	lastNumber atomic.Uint64
)

type stamped struct {
	Stamp  uint64 // never zero
	Report Report
}

type ask struct {
	Number  uint64
	Request Request
	Wait    bool
}

type grant struct {
	Devices []Device
	Refusal string // the message of ErrBusy or ErrNoDevice
	Busy    bool
}

var errNilPeer = errors.New("coproc: the peer is nil")

// ReportOf asks a peer for its report. A node in its first PeerTimeout is given that long to call
// Serve; after that the answer is ErrNotServed.
func ReportOf(ctx context.Context, p *co.Peer) (Report, error) {
	s, err := nextReport(ctx, p, 0)
	return s.Report, err
}

// Watch yields a peer's report, and then each that differs: at once for a lease that goes through the
// peer's Host, and within a quarter of a second for other processes' leases and for free memory.
// A slow loop skips to the newest. The last pair has the error that ended it, be that ctx's.
func Watch(ctx context.Context, p *co.Peer) iter.Seq2[Report, error] {
	return func(yield func(Report, error) bool) {
		for seen := uint64(0); ; {
			s, err := nextReport(ctx, p, seen)
			if !yield(s.Report, err) || err != nil {
				return
			}
			seen = s.Stamp
		}
	}
}

func nextReport(ctx context.Context, p *co.Peer, seen uint64) (stamped, error) {
	if p == nil {
		return stamped{}, errNilPeer
	}
	s, err := reportCommand.Call(ctx, p, seen)
	return s, explain(p, err)
}

func explain(p *co.Peer, err error) error {
	if errors.Is(err, co.ErrNoHandler) {
		return fmt.Errorf("%v: %w", p, ErrNotServed)
	}
	return err
}

// AcquireOn is [Host.Acquire] on a peer that serves its devices. Only this node can release the lease,
// and the peer frees it when their link ends. It reserves the devices, and does not open them here.
// If ctx ends first, the error is ctx's. Past 256 leases and waits of one node, it is co.ErrOverloaded.
func AcquireOn(ctx context.Context, p *co.Peer, r Request) (*Lease, error) {
	return borrow(ctx, p, r, true)
}

// TryAcquireOn is AcquireOn with ErrBusy in place of the wait for devices.
func TryAcquireOn(ctx context.Context, p *co.Peer, r Request) (*Lease, error) {
	return borrow(ctx, p, r, false)
}

func borrow(ctx context.Context, p *co.Peer, r Request, wait bool) (*Lease, error) {
	if p == nil {
		return nil, errNilPeer
	}
	node, number := node.PeerOf(p).Node(), lastNumber.Add(1)
	r.Owner = cmp.Or(r.Owner, node.Config().Name)
	if err := cmp.Or(r.check(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("lease on %v: %w", p, err)
	}
	release := func() {
		ctx, cancel := context.WithTimeout(node.Context(), node.Config().PeerTimeout)
		defer cancel()
		// If the link has ended, that frees the lease. If the peer is slow, it still gets this.
		_ = insist(ctx, releaseCommand, p, number)
	}
	g, err := acquireCommand.Call(ctx, p, ask{number, r, wait})
	switch {
	case err != nil:
		if !errors.Is(err, co.ErrNoHandler) {
			node.Go(release) // the grant may have crossed the cancellation
		}
		return nil, explain(p, err)
	case len(g.Devices) == 0:
		cause := ErrNoDevice
		if g.Busy {
			cause = ErrBusy
		}
		return nil, &fault.Error{Message: fmt.Sprintf("%v: %s", p, g.Refusal), Matches: []error{cause}}
	}
	l := newLease(float64(r.units()) / lease.Units)
	l.lender, l.devices, l.drivers = p.String(), g.Devices, make([]device.Device, len(g.Devices))
	l.free = release
	go func() {
		err := insist(l.life, holdCommand, p, number)
		l.end(fmt.Errorf("lease on %v has ended: %w", p, cmp.Or(explain(p, err), errClosed)))
	}()
	return l, nil
}

// insist repeats a call that found no room, since the application's own calls must not decide a lease's fate.
func insist(ctx context.Context, c co.Command[uint64, struct{}], p *co.Peer, number uint64) error {
	for {
		if _, err := c.Call(ctx, p, number); !errors.Is(err, co.ErrOverloaded) {
			return err
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
