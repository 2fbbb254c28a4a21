package main

import (
	"context"
	"net"

	"github.com/collage/collage/bench/internal/harness"
)

// socketRole is a role without the library: rank 0 gets a TCP connection to each other rank, and they get one to it.
func socketRole[W any](name string, run func(*harness.Parent, rank[W], []net.Conn) error) harness.Role[rank[W]] {
	return harness.NewRole(name, func(ctx context.Context, parent *harness.Parent, r rank[W]) error {
		if r.Rank > 0 {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Join)
			if err != nil {
				return err
			}
			return run(parent, r, []net.Conn{conn})
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		if err := parent.Send(listener.Addr().String()); err != nil {
			return err
		}
		conns := make([]net.Conn, r.Of-1)
		for i := range conns {
			if conns[i], err = listener.Accept(); err != nil {
				return err
			}
		}
		return run(parent, r, conns)
	})
}
