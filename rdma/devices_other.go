//go:build !linux

package rdma

import (
	"errors"
	"fmt"
	"runtime"
)

func listDevices() ([]Device, error) {
	return nil, fmt.Errorf("listing RDMA devices needs Linux, and this is %s: %w", runtime.GOOS, errors.ErrUnsupported)
}
