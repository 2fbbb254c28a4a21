package object

import (
	"fmt"
	"unsafe"

	"github.com/collage/collage/internal/buffer"
	"github.com/collage/collage/internal/codec"
)

// A history is a master's own record of its versions, so that nobody but Commit has to read
// the application's value. It holds no lock, socket or clock.
type history struct {
	keep    int
	newest  Version
	head    *codec.Shadow
	base    *codec.Shadow    // the oldest kept version; nil unless some are kept
	changes []*buffer.Buffer // from base to head
}

func newHistory(plan *codec.Plan, value unsafe.Pointer, keep int) (*history, error) {
	head, err := plan.NewShadow(value)
	if err != nil {
		return nil, err
	}
	h := &history{keep: keep, newest: First, head: head}
	if keep > 0 {
		h.base = head.Clone()
	}
	return h, nil
}

func (h *history) oldest() Version { return h.newest - Version(len(h.changes)) }

// add makes the next version from a difference to the newest.
func (h *history) add(change *buffer.Buffer) error {
	if err := h.head.Apply(change.B); err != nil {
		return err
	}
	h.newest++
	if h.base == nil {
		return nil
	}
	h.changes = append(h.changes, change.Retain())
	for len(h.changes) > h.keep {
		if err := h.base.Apply(h.changes[0].B); err != nil {
			return err
		}
		h.changes[0].Release()
		h.changes[0], h.changes = nil, h.changes[1:]
	}
	return nil
}

// resolve turns Head and Oldest into numbers.
func (h *history) resolve(v Version) Version {
	switch v {
	case Head:
		return h.newest
	case Oldest:
		return h.oldest()
	default:
		return v
	}
}

// snapshot encodes a version that is not in the future.
func (h *history) snapshot(v Version) (*buffer.Buffer, error) {
	if v < h.oldest() {
		return nil, fmt.Errorf("%w: %d was asked for, and the oldest kept is %d", ErrGone, v, h.oldest())
	}
	state := h.head
	if v < h.newest {
		if state = h.base; v > h.oldest() {
			state = h.base.Clone()
		}
		for _, change := range h.changes[:v-h.oldest()] {
			if err := state.Apply(change.B); err != nil {
				return nil, err
			}
		}
	}
	out := buffer.Get(0)
	if err := state.Encode(out); err != nil {
		out.Release()
		return nil, err
	}
	return out, nil
}

// after lists the differences that follow a kept version.
func (h *history) after(v Version) []*buffer.Buffer { return h.changes[v-h.oldest():] }

func (h *history) release() {
	for _, change := range h.changes {
		change.Release()
	}
	h.head, h.base, h.changes = nil, nil, nil
}
