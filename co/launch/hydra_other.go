//go:build !linux

package launch

func hydraJob(func(string) string) string { return "" }
