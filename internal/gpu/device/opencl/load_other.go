//go:build !(linux || darwin || windows) || android || !(amd64 || arm64)

package opencl

// load finds no library on this system.
func load() (*api, error) { return nil, nil }
