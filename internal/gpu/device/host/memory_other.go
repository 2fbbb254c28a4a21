//go:build !linux && !darwin

package host

// systemMemory is unknown here.
func systemMemory() int64 { return 0 }
