// Package fault holds the library's sentinel errors, and carries them across the wire.
package fault

import (
	"errors"
	"fmt"
	"net"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/encoding/wire"
)

// The public packages export and document these.
var (
	ErrPeerLost   = errors.New("peer is gone")
	ErrNoHandler  = errors.New("no handler")
	ErrTooLarge   = errors.New("message too large")
	ErrOverloaded = errors.New("overloaded")

	ErrNotFound   = errors.New("not found")
	ErrExists     = errors.New("name is in use")
	ErrGone       = errors.New("version is gone")
	ErrMasterGone = errors.New("master is gone")
	ErrType       = codec.ErrType
	ErrSuperseded = errors.New("master is superseded")

	ErrBroken = errors.New("barrier is broken")
	ErrStale  = errors.New("barrier version is passed")
	ErrBusy   = errors.New("participant is inside the barrier already")
)

// ErrClosed is the error of calls on a closed node.
var ErrClosed = fmt.Errorf("node is closed: %w", net.ErrClosed)

// An error's place in this list is its bit on the wire, so the list only grows at its end.
var sentinels = []error{
	ErrPeerLost, ErrNoHandler, ErrTooLarge, ErrOverloaded,
	ErrNotFound, ErrExists, ErrGone, ErrMasterGone, ErrType,
	ErrBroken, ErrStale, ErrBusy,
	ErrSuperseded,
}

const maxMessage = 8 << 10

// Append appends err's message, and which sentinels it matches.
func Append(f wire.Fields, err error) wire.Fields {
	var bits uint64
	for i, s := range sentinels {
		if errors.Is(err, s) {
			bits |= 1 << i
		}
	}
	message := err.Error()
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return f.Uint(bits).Text(message)
}

// Read returns an error that reads and matches as the one given to Append did.
func Read(r *wire.Reader) *Error {
	bits := r.Uint()
	e := &Error{Message: r.Text()}
	for i, s := range sentinels {
		if bits&(1<<i) != 0 {
			e.Matches = append(e.Matches, s)
		}
	}
	return e
}

// Flatten returns an error that reads and matches as err does, and whose message is fixed.
// An application's error can then be passed on under a lock, where its code must not run.
func Flatten(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Message: err.Error(), Matches: []error{err}}
}

// An Error has a message of its own, and matches other errors.
type Error struct {
	Message string
	Matches []error
}

func (e *Error) Error() string   { return e.Message }
func (e *Error) Unwrap() []error { return e.Matches }

// A DialError is a failure to reach a node, with the addresses that it had told.
type DialError struct {
	Addresses []string
	Err       error
}

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }
