//go:build !linux

package limits

import "errors"

func capMemory() error { return errors.ErrUnsupported }
