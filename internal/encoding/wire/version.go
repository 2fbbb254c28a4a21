package wire

import "math"

// The versions that are no numbers. Package object documents them.
const (
	Head   = 0
	Next   = math.MaxUint64
	Newest = math.MaxUint64 - 1
	Oldest = math.MaxUint64 - 2
)

// IsNumber reports whether version is none of those.
func IsNumber(version uint64) bool { return version != Head && version < Oldest }
