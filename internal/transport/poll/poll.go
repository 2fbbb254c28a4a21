// Package poll reads many connections on the goroutine of whoever waits for them.
//
// Waking a sleeping thread for each packet costs more than the packet. So on Linux, sockets
// and other Pollables live in a private epoll instance that a goroutine about to block polls
// itself; a background pump takes over when nobody does. Other connections are read by a
// goroutine each.
package poll

import (
	"net"
	"os"
	"time"
)

// A Receiver takes one connection's bytes. Its methods are never called concurrently,
// and must neither block nor add or remove sources.
type Receiver interface {
	// Space is where the next bytes go. An empty slice pauses the source until Resume.
	Space() []byte
	// Filled reports that the first n bytes of the last Space hold data.
	Filled(n int)
	// Ended is the last call, unless the source is removed first.
	Ended(err error)
}

// A Wrapper is a layer over another connection that passes ErrWouldBlock through its Read.
type Wrapper interface{ NetConn() net.Conn }

// A TryWriter takes as many bytes as it can without blocking.
type TryWriter interface {
	TryWrite(p []byte) (int, error)
}

// TryWrite writes what c takes without blocking, which is nothing unless it is a TryWriter.
func TryWrite(c net.Conn, p []byte) (int, error) {
	if w, ok := c.(TryWriter); ok {
		return w.TryWrite(p)
	}
	return 0, nil
}

// ErrWouldBlock is what a polled connection's Read returns in place of waiting.
// It is temporary, so that crypto/tls allows the Read to be tried again.
var ErrWouldBlock error = wouldBlock{}

type wouldBlock struct{}

func (wouldBlock) Error() string   { return "connection is read by a poller" }
func (wouldBlock) Timeout() bool   { return false }
func (wouldBlock) Temporary() bool { return true }

// Portable reports whether CO_PORTABLE turns the Linux fast paths off.
func Portable() bool {
	v := os.Getenv("CO_PORTABLE")
	return v != "" && v != "0"
}

var epoch = time.Now()

// Now is a monotonic clock that is cheaper to read and store than a time.Time.
func Now() time.Duration { return time.Since(epoch) }
