package object

import (
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
)

// maxFrameVersions bounds what KeepFrames keeps when the frame number stands still.
const maxFrameVersions = 1 << 16

// A history is a master's own record of its versions, so that nobody but Commit has to read
// the application's value. It holds no lock, socket or clock.
type history struct {
	keep       int
	keepFrames uint64

	newest  Version
	frame   uint64
	head    state
	base    state    // the oldest kept version; nil unless some are kept
	changes []change // from base to head
}

type change struct {
	*buffer.Buffer
	frame uint64 // in which it was committed
}

func newHistory(value any, cfg registerConfig) (*history, error) {
	head, err := newState(value, cfg)
	if err != nil {
		return nil, err
	}
	h := &history{keep: cfg.keep, keepFrames: uint64(cfg.keepFrames), newest: First, head: head}
	if cfg.keep > 0 || cfg.keepFrames > 0 {
		h.base, err = head.clone()
	}
	return h, err
}

func (h *history) oldest() Version { return h.newest - Version(len(h.changes)) }

// add makes the next version from a change to the newest.
func (h *history) add(data *buffer.Buffer, frame uint64) error {
	if err := h.head.apply(data); err != nil {
		return err
	}
	if h.newest++; h.base != nil {
		h.changes = append(h.changes, change{data.Retain(), max(frame, h.frame)})
	}
	return h.reach(frame)
}

// reach moves on to a frame, and forgets the versions that are then too old.
func (h *history) reach(frame uint64) error {
	h.frame = max(frame, h.frame)
	for len(h.changes) > h.keep {
		// The oldest version was the newest until the frame of the change after it.
		first := h.changes[0]
		if h.frame-first.frame < h.keepFrames && len(h.changes) <= maxFrameVersions {
			break
		}
		if err := h.base.apply(first.Buffer); err != nil {
			return err
		}
		first.Release()
		h.changes[0], h.changes = change{}, h.changes[1:]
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

func (h *history) checkKept(v Version) error {
	if v < h.oldest() {
		return fmt.Errorf("%w: %d was asked for, and the oldest kept is %d", ErrGone, v, h.oldest())
	}
	return nil
}

// snapshot encodes a kept version.
func (h *history) snapshot(v Version) (buffer.Slice, error) {
	switch v {
	case h.newest:
		return h.head.encode()
	case h.oldest():
		return h.base.encode()
	}
	s, err := h.base.clone()
	if err != nil {
		return buffer.Slice{}, err
	}
	defer s.release()
	for _, c := range h.changes[:v-h.oldest()] {
		if err := s.apply(c.Buffer); err != nil {
			return buffer.Slice{}, err
		}
	}
	return s.encode()
}

// after lists the changes that follow a kept version.
func (h *history) after(v Version) []change { return h.changes[v-h.oldest():] }

func (h *history) release() {
	for _, c := range h.changes {
		c.Release()
	}
	if h.head.release(); h.base != nil {
		h.base.release()
	}
	h.head, h.base, h.changes = nil, nil, nil
}
