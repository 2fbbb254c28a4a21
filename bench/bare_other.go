//go:build !linux

package main

import (
	"errors"
	"net"
)

func offload(*net.UDPConn, int) error { return errors.ErrUnsupported }
