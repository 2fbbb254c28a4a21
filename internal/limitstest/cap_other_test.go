//go:build !linux

package limitstest

import "errors"

func capMemory() error { return errors.ErrUnsupported }
