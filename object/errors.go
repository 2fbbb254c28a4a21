package object

import "github.com/collage/collage/internal/fault"

// These match with errors.Is, also across the wire.
var (
	// ErrNotFound means that no node within reach has the object.
	ErrNotFound = fault.ErrNotFound
	// ErrExists means that this node has something of that name already.
	ErrExists = fault.ErrExists
	// ErrGone means that a version is no longer kept, or that a replica fell too far behind.
	ErrGone = fault.ErrGone
	// ErrMasterGone means that the master was closed, lost or superseded. Map again, or [Follow].
	ErrMasterGone = fault.ErrMasterGone
	// ErrSuperseded means that the name has had a master with a higher [Epoch].
	ErrSuperseded = fault.ErrSuperseded
	// ErrType means that a value does not fit the field that it is mapped into.
	ErrType = fault.ErrType
)
