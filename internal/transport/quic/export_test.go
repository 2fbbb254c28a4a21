package quic

import "testing"

// LowerPendingBound applies to new listeners until the test ends. On a busy machine, the first
// of 256 handshakes times out before the last is made.
func LowerPendingBound(t *testing.T) int {
	pendingBound = retryFrom + 2
	t.Cleanup(func() { pendingBound = maxPending })
	return int(pendingBound)
}
