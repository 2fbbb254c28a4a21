package coproc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/collage/collage/internal/gpu/lease"
)

// Config sets a Host up. The zero value has the probed devices, shared with all users of this host.
type Config struct {
	// Dir holds the lock files. Only processes with the same one see each other's leases. The default is
	// CO_LEASE_DIR, else /tmp/collage-leases, or collage-leases under ProgramData on Windows.
	Dir string
	// Declare adds devices that no probe finds. Each needs a Kind. Its Key is by default the kind and
	// a count, as in "fpga:0", so the processes of a host have to declare the same ones in the same order.
	Declare []Device
	// NoProbe leaves the drivers unloaded.
	NoProbe bool
	// CPUFLOPS is one CPU's speed, for plans. By default it is measured, which takes some milliseconds.
	CPUFLOPS float64
	// Logger hears of a driver that fails. The default is slog.Default().
	Logger *slog.Logger
}

// A Host is this machine's devices. It is safe for concurrent use.
type Host struct {
	dir       lease.Dir
	instances []instance // the better ones first
	cpuFLOPS  float64
	life      context.Context
	end       context.CancelFunc

	mu      sync.Mutex
	leases  map[*Lease]struct{}
	changed chan struct{} // closed and replaced when one of leases comes or goes
}

var errClosed = fmt.Errorf("coproc host is closed: %w", net.ErrClosed)

// Open finds this host's devices. A driver that fails costs only its own, and a warning in the log.
func Open(cfg Config) (*Host, error) {
	if !finite(cfg.CPUFLOPS) {
		return nil, fmt.Errorf("coproc: CPUFLOPS is %v", cfg.CPUFLOPS)
	}
	dir, err := filepath.Abs(cmp.Or(cfg.Dir, os.Getenv("CO_LEASE_DIR"), string(lease.DefaultDir())))
	if err != nil {
		return nil, fmt.Errorf("coproc: lease directory: %w", err)
	}
	h := &Host{dir: lease.Dir(dir), cpuFLOPS: cfg.CPUFLOPS, leases: map[*Lease]struct{}{}, changed: make(chan struct{})}
	if h.cpuFLOPS == 0 {
		h.cpuFLOPS = cpuFLOPS()
	}
	if !cfg.NoProbe {
		if h.instances, err = probe(apis); err != nil {
			cmp.Or(cfg.Logger, slog.Default()).Warn("a device driver failed", "error", err)
		}
	}
	counts := map[Kind]int{}
	for i, d := range cfg.Declare {
		d.Key = cmp.Or(d.Key, fmt.Sprintf("%s:%d", d.Kind, counts[d.Kind]))
		counts[d.Kind]++
		if err := h.declare(d); err != nil {
			return nil, fmt.Errorf("coproc: declared device %d: %w", i, err)
		}
	}
	slices.SortStableFunc(h.instances, func(a, b instance) int { return better(a.Device, b.Device) })
	h.life, h.end = context.WithCancel(context.Background())
	return h, nil
}

func (h *Host) declare(d Device) error {
	switch {
	case d.Kind == "":
		return errors.New("it has no Kind")
	case d.Kind == GPU || d.Is(HostMemory):
		return fmt.Errorf("the kinds %q and %q are reserved", GPU, HostMemory)
	case !finite(d.PeakFLOPS):
		return fmt.Errorf("PeakFLOPS is %v", d.PeakFLOPS)
	case slices.ContainsFunc(h.instances, func(in instance) bool { return in.Key == d.Key }):
		return fmt.Errorf("another device has the key %q", d.Key)
	}
	d.Name, d.GPU = cmp.Or(d.Name, string(d.Kind)), d.GPU || d.Kind == CUDA
	d.Also, d.Free, d.Holders = slices.Clone(d.Also), 0, nil
	h.instances = append(h.instances, instance{Device: d})
	return nil
}

// finite reports whether x is a number from zero up.
func finite(x float64) bool { return x >= 0 && !math.IsInf(x, 0) }

// Report gives the devices as they are now, with the leases of all processes. GPUs and faster devices come first.
func (h *Host) Report() (Report, error) {
	if h.life.Err() != nil {
		return Report{}, errClosed
	}
	r := Report{CPUs: runtime.NumCPU(), CPUFLOPS: h.cpuFLOPS, Devices: []Device{}}
	for _, in := range h.instances {
		shares, err := h.dir.Shares(in.leased())
		if err != nil {
			return Report{}, fmt.Errorf("leases of %q: %w", in.Name, err)
		}
		d, free := in.current(), lease.Units
		for _, s := range shares {
			free -= s.Units
			d.Holders = append(d.Holders, Holder{Name: s.Name, PID: s.PID, Share: float64(s.Units) / lease.Units})
		}
		d.Free = float64(free) / lease.Units
		r.Devices = append(r.Devices, d)
	}
	return r, nil
}

// Close ends the leases that were taken through h, also those of peers, and wakes calls that wait.
func (h *Host) Close() error {
	h.mu.Lock()
	h.end()
	leases := slices.Collect(maps.Keys(h.leases))
	h.mu.Unlock()
	for _, l := range leases {
		l.end(errClosed)
	}
	return nil
}

// changes returns a channel that is closed at the next change of h's own leases.
func (h *Host) changes() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.changed
}

// announce wakes whoever waits for changes. The caller holds h.mu.
func (h *Host) announce() {
	close(h.changed)
	h.changed = make(chan struct{})
}
