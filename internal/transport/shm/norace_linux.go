//go:build !race

package shm

func release() {}
func acquire() {}
