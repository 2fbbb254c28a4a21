package rdma

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// All numbers are little-endian.
var le = binary.LittleEndian

// errProtocol is matched by every complaint about what a peer sent.
var errProtocol = errors.New("the peer broke the RDMA protocol")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errProtocol, fmt.Sprintf(format, args...))
}

const (
	magic     = "CoRD"
	version   = 1
	helloSize = 28
)

// A hello is the private data of a request or an acceptance: where the sender's ring is.
type hello struct {
	sizes
	address uint64
	key     uint32
}

func (h hello) encode() []byte {
	p := le.AppendUint32([]byte(magic), version)
	p = le.AppendUint32(p, uint32(h.ring))
	p = le.AppendUint32(p, uint32(h.depth))
	p = le.AppendUint64(p, h.address)
	return le.AppendUint32(p, h.key)
}

// parseHello ignores what follows, as InfiniBand and RoCE pad private data.
func parseHello(p []byte) (hello, error) {
	if len(p) < helloSize || string(p[:4]) != magic {
		return hello{}, violation("it is not a Collage endpoint")
	}
	v, ring, depth, address := le.Uint32(p[4:]), le.Uint32(p[8:]), le.Uint32(p[12:]), le.Uint64(p[16:])
	switch {
	case v != version:
		return hello{}, violation("it speaks version %d, not %d", v, version)
	case ring < minRing || ring > maxRing:
		return hello{}, violation("a ring of %d bytes", ring)
	case depth < minDepth || depth > maxDepth:
		return hello{}, violation("a depth of %d", depth)
	case address > math.MaxUint64-uint64(ring):
		return hello{}, violation("a ring beyond the end of memory")
	}
	return hello{sizes{int(ring), int(depth)}, address, le.Uint32(p[24:])}, nil
}

// A rejection's private data is the magic and one of these.
const (
	refusedHello = 1 + iota
	refusedResources
)

func refusal(reason byte) []byte { return append([]byte(magic), reason) }

func explainRefusal(p []byte) string {
	if len(p) > len(magic) && string(p[:len(magic)]) == magic {
		switch p[len(magic)] {
		case refusedHello:
			return "the listener speaks another version of the RDMA protocol"
		case refusedResources:
			return "the listener is out of RDMA resources: see its log, and its locked-memory limit (ulimit -l)"
		}
	}
	return "no RDMA listener took the connection"
}

const noticeSize = 32

// A notice is the only message. Its numbers count from the start of the connection.
type notice struct {
	written  uint64 // bytes that the sender has put into the receiver's ring
	consumed uint64 // bytes that the sender has taken from its own
	heard    uint64 // notices that the sender has handled, whose buffers are free again
	last     bool   // the sender has closed
}

func (n notice) encode(p []byte) {
	var flags uint64
	if n.last {
		flags = 1
	}
	le.PutUint64(p, n.written)
	le.PutUint64(p[8:], n.consumed)
	le.PutUint64(p[16:], n.heard)
	le.PutUint64(p[24:], flags)
}

func parseNotice(p []byte) (notice, error) {
	if len(p) != noticeSize {
		return notice{}, violation("a notice of %d bytes", len(p))
	}
	flags := le.Uint64(p[24:])
	if flags > 1 {
		return notice{}, violation("unknown flags %#x", flags)
	}
	return notice{le.Uint64(p), le.Uint64(p[8:]), le.Uint64(p[16:]), flags == 1}, nil
}
