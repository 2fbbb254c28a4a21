//go:build !windows

package top

func enableEscapes() bool { return true }
