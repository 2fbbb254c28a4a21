//go:build race

package shm

import "sync/atomic"

// The race detector does not see mapped memory. This shows it that a read follows its write, as it knows of sockets.
var order atomic.Uint32

func release() { order.Add(1) }
func acquire() { order.Load() }
