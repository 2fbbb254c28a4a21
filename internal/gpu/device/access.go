package device

import "errors"

// Access leads from a lease to its device. A public lease embeds it under an unexported alias,
// and so exports nothing for the sake of blobs.
type Access struct{ device func() (Device, error) }

// NewAccess returns an Access for which Of calls device.
func NewAccess(device func() (Device, error)) Access { return Access{device} }

func (a Access) access() Access { return a }

// Of returns the device of a lease, which may be nil or zero. That is an error, and so is
// a lease that is on a peer, has ended, or is of a declared device.
func Of[L interface{ access() Access }](lease *L) (Device, error) {
	if lease != nil {
		if a := (*lease).access(); a.device != nil {
			return a.device()
		}
	}
	return nil, errors.New("there is no lease: get one from coproc's Host.Acquire")
}
