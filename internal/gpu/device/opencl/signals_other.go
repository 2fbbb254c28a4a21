//go:build !linux || !(amd64 || arm64)

package opencl

// keepSignals guards Go's signal handlers on Linux only.
func keepSignals(_ bool, call func()) { call() }
