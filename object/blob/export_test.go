package blob

import "github.com/collage/collage/internal/gpu/device"

// OpenDevice spares the tests a lease.
func OpenDevice(d device.Device) (*Context, error) { return open(d, func() error { return nil }) }
