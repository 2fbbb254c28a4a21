package blob

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/codec"
)

// Package object calls the methods here, through the codec, around its reads and writes of a blob.

var _ codec.Watcher = (*state[float32])(nil)

// Refresh lets Register and Commit see what the device has computed.
func (s *state[T]) Refresh() error {
	return s.do("read", func() error {
		_, err := s.host(data, false)
		return err
	})
}

// Accept checks what Map or Sync is about to write.
func (s *state[T]) Accept(shape []int, length int) error {
	return s.do("receive a blob", func() error { return checkCount(shape, length) })
}

// Written notes what the device lacks after Map or Sync.
func (s *state[T]) Written(ranges []codec.Range) {
	if c := s.context; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	values, m := s.grid.Data, &s.blocks[data]
	s.count = len(values)
	host := asBytes(values[:cap(values)])
	if unsafe.SliceData(host) != unsafe.SliceData(m.host) || len(host) != m.capacity {
		s.moved(host)
		return
	}
	s.wrote(data, 0, 0) // a version overrules the device even if only its shape is new
	for _, r := range ranges {
		s.wrote(data, r.From, min(r.To, s.count))
	}
}

// moved takes a new host copy of the data. A device that fails to free fails its next access too.
func (s *state[T]) moved(host []byte) {
	_ = s.blocks[data].reset(s.context, len(host), host)
	if m := &s.blocks[diff]; m.capacity != len(host) {
		_ = m.reset(s.context, len(host), nil)
	}
}
