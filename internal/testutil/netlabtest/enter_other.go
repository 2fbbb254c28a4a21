//go:build !linux

package netlabtest

import "errors"

func enter(string) (leave func() error, err error) { return nil, errors.ErrUnsupported }
