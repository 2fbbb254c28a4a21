// Package race tells tests about the race detector, under which code allocates more and runs ten times slower.
package race

// Seeds is how many of n seeds to try in a test with one goroutine, where the detector has no race to find.
func Seeds(n uint64) uint64 {
	if Enabled {
		return n / 10
	}
	return n
}
