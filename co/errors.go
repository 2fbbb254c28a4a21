package co

import "github.com/collage/collage/internal/fault"

// These match with errors.Is, also when a handler on another node returned them.
var (
	// ErrPeerLost means that the link to a peer has ended, with or without a goodbye.
	ErrPeerLost = fault.ErrPeerLost
	// ErrNoHandler means that the called node does not handle the command.
	ErrNoHandler = fault.ErrNoHandler
	// ErrTooLarge means that a message is beyond Limits.Message on either node.
	ErrTooLarge = fault.ErrTooLarge
	// ErrOverloaded means that a bound on work under way was reached. A later try may succeed.
	ErrOverloaded = fault.ErrOverloaded
)

// A RemoteError is a handler's error or panic, as its caller gets it.
type RemoteError struct {
	Peer    ID
	Message string
}

func (e *RemoteError) Error() string { return e.Message }
