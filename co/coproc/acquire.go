package coproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/gpu/device/host"
	"github.com/collage/collage/internal/gpu/lease"
)

// A Request asks for devices. The zero value is all of the best free CUDA or OpenCL device.
type Request struct {
	Kind  Kind
	Count int // of devices; the default is 1
	// Share is how much of each, from 0.001 to the default of 1. It is rounded down to 1,200ths.
	Share float64
	Keys  []string // if any, only these devices will do
	// Owner is shown in reports, up to 124 bytes of it. The default is the program's name,
	// or the node's for a lease on a peer.
	Owner string
}

const (
	// maxRequestText keeps a request a small message, which its own cancellation can't fall behind.
	maxRequestText = 16 << 10
	// retryAfter is about how soon a waiter sees another process's release.
	retryAfter = 20 * time.Millisecond
)

func (r Request) check() error {
	switch {
	case r.Count < 0:
		return fmt.Errorf("the request's Count is %d", r.Count)
	case r.Share != 0 && !(r.Share >= 0.001 && r.Share <= 1):
		return fmt.Errorf("the request's Share is %v, not from 0.001 to 1", r.Share)
	case len(r.Kind)+len(r.Owner)+len(strings.Join(r.Keys, "key")) > maxRequestText:
		return fmt.Errorf("the request's Kind, Keys and Owner exceed %d bytes", maxRequestText)
	}
	return nil
}

// units rounds down, so that n shares of 1/n always fit one device.
func (r Request) units() int { return int(cmp.Or(r.Share, 1)*lease.Units + 1e-6) }

// Acquire waits until enough is free, and takes it all at once. It holds nothing while it waits,
// so requests can't deadlock; nor do they queue, so a small one may pass a large one.
// Shares go to the fullest device that has room. A request that this host can never meet is
// ErrNoDevice at once. If ctx ends first, the error matches both ErrBusy and ctx's.
func (h *Host) Acquire(ctx context.Context, r Request) (*Lease, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for {
		changed := h.changes()
		l, err := h.TryAcquire(r)
		if !errors.Is(err, ErrBusy) {
			return l, err
		}
		select {
		case <-changed:
		case <-h.life.Done():
		case <-time.After(retryAfter/2 + rand.N(retryAfter)):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// TryAcquire is Acquire with ErrBusy in place of the wait.
func (h *Host) TryAcquire(r Request) (*Lease, error) {
	l, err := h.take(r)
	if err != nil {
		return nil, fmt.Errorf("lease %d of kind %s: %w", cmp.Or(r.Count, 1), r.Kind.noun(), err)
	}
	return l, nil
}

func (h *Host) take(r Request) (*Lease, error) {
	if h.life.Err() != nil {
		return nil, errClosed
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	instances, count := h.instances, max(r.Count, 1)
	if r.Kind == HostMemory {
		driver := host.Device()
		instances = []instance{{Device: describe(driver.Info()), drivers: []device.Device{driver}}}
	}
	var keys []string
	var devices []lease.Device
	for _, in := range instances {
		if in.Is(r.Kind) && (len(r.Keys) == 0 || slices.ContainsFunc(r.Keys, in.hasKey)) {
			keys, devices = append(keys, in.Key), append(devices, in.leased())
		}
	}
	if len(keys) < count {
		return nil, fmt.Errorf("%w: the host has %d that would do", ErrNoDevice, len(keys))
	}
	hold := &lease.Hold{Keys: keys} // host memory needs no lock
	if r.Kind != HostMemory {
		var err error
		by := lease.Holder{PID: os.Getpid(), Name: cmp.Or(r.Owner, filepath.Base(os.Args[0]))}
		if hold, err = h.dir.Take(devices, count, r.units(), by); err != nil {
			return nil, err
		}
	}
	l := newLease(float64(r.units()) / lease.Units)
	for _, key := range hold.Keys {
		in := instances[slices.IndexFunc(instances, func(in instance) bool { return in.Key == key })]
		l.devices, l.drivers = append(l.devices, in.current()), append(l.drivers, in.driver(r.Kind))
	}
	l.free = func() {
		hold.Release()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.leases, l)
		h.announce()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		hold.Release()
		return nil, errClosed
	}
	h.leases[l] = struct{}{}
	h.announce()
	return l, nil
}
