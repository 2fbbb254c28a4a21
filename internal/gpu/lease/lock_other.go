//go:build !linux && !darwin && !windows

package lease

import (
	"errors"
	"os"
)

const openFlags = 0

// DefaultDir is as on Linux, though this system lacks the locks.
func DefaultDir() Dir { return "/tmp/collage-leases" }

func unguarded(os.FileInfo) bool                  { return false }
func linked(os.FileInfo) bool                     { return false }
func lock(*os.File, span, bool) (bool, error)     { return false, errors.ErrUnsupported }
func unlock(*os.File, span)                       {}
func heldIn(*os.File, span, bool) ([]span, error) { return nil, nil }
