package webguard

import "net"

// Listen binds a page's address. With orAnyPort, it takes a free port if it can't have that one.
func Listen(host, port string, orAnyPort bool) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil && orAnyPort {
		return net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	return listener, err
}
