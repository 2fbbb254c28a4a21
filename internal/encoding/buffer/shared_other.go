//go:build !linux

package buffer

func sharedRegion(int) *region { return nil }
func (*sharedFile) close()     {}
