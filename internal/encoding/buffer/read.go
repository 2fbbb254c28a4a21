package buffer

import (
	"errors"
	"fmt"
	"io"
)

// maxAhead bounds what a peer can make a node allocate by announcing a length.
const maxAhead = 64 << 20

// Read returns the next n bytes of r, where n is a peer's claim.
func Read(r io.Reader, n int) (*Buffer, error) {
	if n <= maxAhead {
		return fill(r, Get(n), n)
	}
	reg := cachedRegion(n, false)
	if reg == nil {
		var err error
		if reg, err = mapRegion(n); errors.Is(err, errors.ErrUnsupported) {
			return readInParts(r, n)
		} else if err != nil {
			return nil, fmt.Errorf("no memory for a message of %d bytes: %w", n, err)
		}
	}
	b := &Buffer{B: reg.mem[:0], home: reg.mem, region: reg}
	b.refs.Store(1)
	return fill(r, b, n)
}

func fill(r io.Reader, b *Buffer, n int) (*Buffer, error) {
	b.B = b.B[:n]
	if _, err := io.ReadFull(r, b.B); err != nil {
		b.Release()
		return nil, err
	}
	return b, nil
}

// readInParts pays a second copy on systems where addresses can't be reserved.
func readInParts(r io.Reader, n int) (*Buffer, error) {
	var parts []*Buffer
	defer func() {
		for _, p := range parts {
			p.Release()
		}
	}()
	for left := n; left > 0; left -= maxAhead {
		p, err := Read(r, min(left, maxAhead))
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	b := Get(n)
	for _, p := range parts {
		b.B = Append(b.B, p.B)
	}
	return b, nil
}
