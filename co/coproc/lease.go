package coproc

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/collage/collage/internal/gpu/device"
)

// A Lease holds devices, or a share of each, until it is released or its process ends.
// It is safe for concurrent use.
type Lease struct {
	*leaseState
	deviceAccess
	devices []Device
	drivers []device.Device // for each device, and nil for a declared one
}

type deviceAccess = device.Access

// A leaseState is what a lease has in common with its narrower views.
type leaseState struct {
	share  float64
	lender string // the peer, for a lease that is on one
	life   context.Context
	cancel context.CancelCauseFunc
	once   sync.Once
	free   func()
}

var errReleased = fmt.Errorf("lease is released: %w", net.ErrClosed)

func newLease(share float64) *Lease {
	s := &leaseState{share: share}
	s.life, s.cancel = context.WithCancelCause(context.Background())
	return s.view(nil, nil)
}

func (s *leaseState) view(devices []Device, drivers []device.Device) *Lease {
	l := &Lease{leaseState: s, devices: devices, drivers: drivers}
	l.deviceAccess = device.NewAccess(l.driver)
	return l
}

func (s *leaseState) end(cause error) {
	s.once.Do(func() {
		s.free()
		s.cancel(cause)
	})
}

// Devices lists what the lease holds.
func (l *Lease) Devices() []Device { return slices.Clone(l.devices) }

// Share is how much the lease holds of each device: 1 for all of it.
func (l *Lease) Share() float64 { return l.share }

// On returns the same lease with only Devices()[i] in view, to open a blob context on another device
// than the first. Releasing either releases all. It panics if i is out of range.
func (l *Lease) On(i int) *Lease {
	return l.view([]Device{l.devices[i]}, []device.Device{l.drivers[i]})
}

// Release frees the devices. On a peer it waits for the answer, for at most the node's PeerTimeout.
// It is safe to repeat, and on a nil Lease.
func (l *Lease) Release() {
	if l != nil && l.leaseState != nil {
		l.end(errReleased)
	}
}

// Done is closed when the lease has ended: by Release, with its Host, or with the link to its peer.
func (l *Lease) Done() <-chan struct{} { return l.life.Done() }

// Err says why the lease has ended, and is nil while it holds.
func (l *Lease) Err() error { return context.Cause(l.life) }

// driver returns what drives the first device.
func (l *Lease) driver() (device.Device, error) {
	switch {
	case l.Err() != nil:
		return nil, l.Err()
	case l.lender != "":
		return nil, fmt.Errorf("the lease is on %s, and only a device of this host can be opened", l.lender)
	case l.drivers[0] == nil:
		return nil, fmt.Errorf("device %q was declared by hand, and has no driver", l.devices[0].Name)
	}
	return l.drivers[0], nil
}
