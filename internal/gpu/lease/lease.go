// Package lease divides a host's devices among its processes.
//
// Each device has a file, and each of its Units is one byte of that file to lock. The system drops
// a lock when its process ends, and keeps it while the process is stopped. There is no lock around
// the whole, which a stopped process could hold, and nobody waits while holding a part.
package lease

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

// Units is one whole device. Hundredths, thirds and sixteenths of it are exact.
const Units = 1200

// attempts bounds how often Take looks again after another process was faster.
const attempts = 16

// ErrBusy means that too little is free.
var ErrBusy = errors.New("too few devices are free")

// A Dir is the directory that a host's processes keep their locks in.
type Dir string

// A Device is known by its key. The first release has given some devices other keys, which several may have.
// A lease holds those too, with shared locks: they keep that release's processes out, and none of this one's.
type Device struct {
	Key    string
	Former []string
}

func (d Device) keys() []string { return append([]string{d.Key}, d.Former...) }

// A span is a run of units.
type span struct{ start, count int }

// A Hold is a share of some devices, until Release or the end of the process.
type Hold struct {
	Keys  []string
	files []*lockFile
}

type lockFile struct {
	*os.File
	locked []span
}

// live keeps the collector from closing the files of a Hold that its owner has dropped.
var live sync.Map

// Take holds so many units on each of count devices, or nothing. It chooses the
// fullest devices that have room, and of those the earliest. It never waits for a holder.
func (d Dir) Take(devices []Device, count, units int, by Holder) (*Hold, error) {
	for range attempts {
		if h, err := d.attempt(devices, count, units, by); h != nil || err != nil {
			return h, err
		}
	}
	return nil, ErrBusy
}

// attempt returns neither a Hold nor an error if what it saw free was taken meanwhile.
func (d Dir) attempt(devices []Device, count, units int, by Holder) (*Hold, error) {
	type choice struct {
		Device
		free []span
	}
	var choices []choice
	for _, device := range devices {
		free, err := d.free(device)
		if err != nil {
			return nil, err
		}
		if total(free) >= units {
			choices = append(choices, choice{device, free})
		}
	}
	if len(choices) < count {
		return nil, ErrBusy
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return total(a.free) - total(b.free) })
	choices = choices[:count]
	h := &Hold{}
	for _, c := range choices {
		h.Keys = append(h.Keys, c.Key)
	}
	// Rivals lock in the same order, so the loser fails at the first device that both want.
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(a.Key, b.Key) })
	for _, c := range choices {
		for i, key := range c.keys() {
			if ok, err := h.add(d, key, i > 0, c.free, units, by); !ok || err != nil {
				h.Release()
				return nil, err
			}
		}
	}
	live.Store(h, nil)
	return h, nil
}

func (h *Hold) add(d Dir, key string, shared bool, free []span, units int, by Holder) (bool, error) {
	file, err := d.create(key)
	if err != nil {
		return false, err
	}
	f := &lockFile{File: file}
	h.files = append(h.files, f)
	for _, s := range free {
		if s.count = min(s.count, units); s.count == 0 {
			break
		}
		if ok, err := lock(file, s, shared); err != nil {
			return false, fmt.Errorf("lock %s: %w", file.Name(), err)
		} else if !ok {
			return false, nil
		}
		f.locked = append(f.locked, s)
		units -= s.count
	}
	return true, sign(file, f.locked, by)
}

// Release frees the devices. It must not run twice at once.
func (h *Hold) Release() {
	for _, f := range h.files {
		// Closing is not enough while a child between fork and exec shares the descriptor.
		for _, s := range f.locked {
			unlock(f.File, s)
		}
		f.Close()
	}
	h.files = nil
	live.Delete(h)
}

func (d Dir) free(device Device) (free []span, err error) {
	var all []span
	err = d.inspect(device, func(_ *os.File, held []span) { all = append(all, held...) })
	slices.SortFunc(all, func(a, b span) int { return a.start - b.start })
	next := 0
	for _, s := range append(all, span{Units, 0}) {
		if s.start > next {
			free = append(free, span{next, s.start - next})
		}
		next = max(next, s.start+s.count)
	}
	return free, err
}

// inspect shows look the held units, in order, of each of the device's files that there is.
func (d Dir) inspect(device Device, look func(f *os.File, held []span)) error {
	for i, key := range device.keys() {
		f, err := d.open(key, os.O_RDONLY)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer f.Close()
		held, err := heldIn(f, span{0, Units}, i > 0)
		if err != nil {
			return fmt.Errorf("read the locks on %s: %w", f.Name(), err)
		}
		look(f, held)
	}
	return nil
}

func total(spans []span) (units int) {
	for _, s := range spans {
		units += s.count
	}
	return units
}
