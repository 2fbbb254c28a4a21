package webguard

import (
	"cmp"
	"fmt"
	"net"
)

// Split takes a page's address apart. Without a host, that is on loopback.
func Split(address string) (host, port string, err error) {
	if host, port, err = net.SplitHostPort(address); err != nil {
		return "", "", fmt.Errorf("%w; want host:port, as in 127.0.0.1:8080", err)
	}
	return cmp.Or(host, "127.0.0.1"), port, nil
}

// Listen binds a page's address. With orAnyPort, it takes a free port if it can't have that one.
func Listen(host, port string, orAnyPort bool) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil && orAnyPort {
		return net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	return listener, err
}
