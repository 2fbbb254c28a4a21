package netif

import (
	"fmt"
	"syscall"

	"github.com/collage/collage/internal/errno"
)

// CheckPorts accepts a range of ports, or two zeros for none.
func CheckPorts(first, last int) error {
	if (first != 0 || last != 0) && (first < 1 || last < first || last > 65535) {
		return fmt.Errorf("%d-%d is not a range of ports, such as 4300-4399", first, last)
	}
	return nil
}

// FreePort calls bind with each port of a range until one is free. Without a range it calls it with 0.
func FreePort[T any](first, last int, bind func(port int) (T, error)) (bound T, err error) {
	for port := first; port <= last; port++ {
		if bound, err = bind(port); port == 0 || !errno.Is(err, syscall.EADDRINUSE) {
			return bound, err
		}
	}
	return bound, fmt.Errorf("no port from %d to %d is free: %w", first, last, err)
}
