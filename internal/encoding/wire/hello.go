package wire

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	magic = "\x89CoL"

	// Version is the newest protocol that this release speaks, and oldestVersion the oldest.
	Version       = 1
	oldestVersion = 1

	// MaxHello bounds what a stranger can make a node read.
	MaxHello = 32 << 10
	// MaxAddresses bounds the addresses that a node advertises.
	MaxAddresses = 64

	tlsAlert, tlsHandshake = 0x15, 0x16
)

// ErrForeign matches the errors for a peer that does not speak this protocol, and won't on a second try.
var ErrForeign = errors.New("cannot talk to the other side")

// Preamble is the first bytes of a link, in both directions.
func Preamble() []byte {
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16([]byte(magic), Version), oldestVersion)
}

// ReadPreamble checks the other side's first bytes. It fails at the first wrong one.
func ReadPreamble(r io.Reader) error {
	var b [len(magic) + 4]byte
	for got := 0; got < len(b); {
		n, err := r.Read(b[got:])
		got += n
		if known := min(got, len(magic)); string(b[:known]) != magic[:known] {
			return stranger(b[:got])
		}
		if err != nil && got < len(b) {
			return err
		}
	}
	newest, oldest := binary.LittleEndian.Uint16(b[4:]), binary.LittleEndian.Uint16(b[6:])
	if newest < oldestVersion || oldest > Version {
		return fmt.Errorf("%w: it speaks protocol version %d (and back to %d), this node version %d",
			ErrForeign, newest, oldest, Version)
	}
	return nil
}

func stranger(first []byte) error {
	switch {
	case first[0] == tlsAlert || first[0] == tlsHandshake:
		return fmt.Errorf("%w: it has a secret or TLS, and this node has none", ErrForeign)
	case bytes.HasPrefix(first, []byte("GET ")), bytes.HasPrefix(first, []byte("HTTP/")):
		return fmt.Errorf("%w: it speaks HTTP, and is not a Collage node", ErrForeign)
	default:
		return fmt.Errorf("%w: it is not a Collage node (it began with %q)", ErrForeign, first)
	}
}

// A Hello introduces a node on a new connection.
type Hello struct {
	Features uint64
	Node     uuid.UUID
	Session  uuid.UUID // chosen by the dialler, and the same on both connections of a link
	Bulk     bool      // this is the link's second connection

	Name      string
	Labels    map[string]string
	Addresses []string
	Timeout   time.Duration
	Message   int64 // the largest message that the node takes
	Window    int64 // the bytes of unhandled commands that it holds for one peer
}

// Frame is h, ready to follow the preamble.
func (h *Hello) Frame() []byte {
	f := Fields{}.Uint(h.Features).ID(h.Node).ID(h.Session).Bool(h.Bulk).Text(h.Name).Count(len(h.Labels))
	for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
		f = f.Text(key).Text(h.Labels[key])
	}
	f = f.Texts(h.Addresses).Int(int64(h.Timeout)).Int(h.Message).Int(h.Window)
	// The last field means nothing to a node. It makes a web server answer, which waits for a whole line.
	return AppendFrame(nil, KindHello, f.Uint('\n'), nil)
}

// ReadHello reads the preamble and the Hello, and no byte beyond them.
func ReadHello(from io.Reader) (*Hello, error) {
	if err := ReadPreamble(from); err != nil {
		return nil, err
	}
	_, r, err := readOpening(from, KindHello)
	if err != nil {
		return nil, err
	}
	h := &Hello{Features: r.Uint(), Node: r.ID(), Session: r.ID(), Bulk: r.Bool(), Name: r.Text()}
	h.Labels = map[string]string{}
	for range r.Count(2) {
		key := r.Text()
		h.Labels[key] = r.Text()
	}
	h.Addresses = r.Texts(MaxAddresses)
	h.Timeout, h.Message, h.Window = time.Duration(r.Int()), r.Int(), r.Int()
	if r.Err() != nil || h.Node == uuid.Nil || h.Timeout <= 0 || h.Message <= 0 || h.Window <= 0 {
		return nil, fmt.Errorf("%w: %w in its hello", ErrForeign, ErrMalformed)
	}
	return h, nil
}

// A Verdict says whether a connection becomes the link between two nodes.
type Verdict uint8

// The verdicts.
const (
	Proceed Verdict = iota
	Decline         // the two have a link already, or the dialler has found a better way
)

// Frame is v, ready to send.
func (v Verdict) Frame() []byte { return AppendFrame(nil, KindVerdict, Fields{}.Uint(uint64(v)), nil) }

// ReadVerdict reads a Verdict, and no byte beyond it.
func ReadVerdict(from io.Reader) (Verdict, error) {
	_, r, err := readOpening(from, KindVerdict)
	return verdictIn(&r, err)
}

func verdictIn(r *Reader, err error) (Verdict, error) {
	if err != nil {
		return Decline, err
	}
	if r.Uint() != uint64(Proceed) || r.Err() != nil {
		return Decline, r.Err()
	}
	return Proceed, nil
}

// ToolLabel is the label of a node that only looks at a cluster, and that nobody misses.
const ToolLabel = "collage.tool"

// A Share asks for shared memory, and says where the connection comes from. The answer names a socket, or is empty.
type Share struct{ Text, Token string }

// Frame is s, ready to send.
func (s Share) Frame() []byte {
	return AppendFrame(nil, KindShare, Fields{}.Text(s.Text).Text(s.Token), nil)
}

// ReadShare reads a Share, or else the Verdict that comes in its place.
func ReadShare(from io.Reader) (*Share, Verdict, error) {
	kind, r, err := readOpening(from, KindShare, KindVerdict)
	if kind != KindShare {
		v, err := verdictIn(&r, err)
		return nil, v, err
	}
	s := &Share{r.Text(), r.Text()}
	return s, Decline, cmp.Or(err, r.Err())
}

func readOpening(from io.Reader, want ...Kind) (Kind, Reader, error) {
	var header [HeaderSize]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, Reader{}, err
	}
	kind, size := ParseHeader(header[:])
	if !slices.Contains(want, kind) || size > MaxHello {
		return 0, Reader{}, fmt.Errorf("%w: %w in its handshake (kind %#x, %d bytes)", ErrForeign, ErrMalformed, kind, size)
	}
	payload := make([]byte, size)
	_, err := io.ReadFull(from, payload)
	return kind, Read(payload), err
}
