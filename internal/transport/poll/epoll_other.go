//go:build !linux

package poll

import (
	"net"
	"time"
)

// Adopt returns c: only Linux has a faster way to read it.
func Adopt(c net.Conn) net.Conn { return c }

type epoll struct{}

func newEpoll() (*epoll, error)              { return nil, nil }
func (*epoll) add(net.Conn, Receiver) source { return nil }
func (*epoll) close() error                  { return nil }
func (*epoll) empty() bool                   { return true }
func (*epoll) try() bool                     { return false }
func (*epoll) mute()                         {}
func (*epoll) unmute()                       {}
func (*epoll) linger(time.Duration)          {}
func (*epoll) stopLingering()                {}
func (*epoll) look(chan struct{}) bool       { return false }
func (*epoll) onlyMemory() bool              { return false }
func yield()                                 {}
