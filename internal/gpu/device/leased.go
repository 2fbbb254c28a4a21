package device

// Leased returns the device of a *coproc.Lease. Package coproc sets it, so that it exports nothing
// for the sake of blobs. A lease that is on a peer, has ended, or is of a declared device is an error.
var Leased func(lease any) (Device, error)
