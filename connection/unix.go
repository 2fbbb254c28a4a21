package connection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/transport/poll"
)

const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

type unixTransport struct{}

func (unixTransport) Dial(ctx context.Context, d Description, _ Config) (Connection, error) {
	c, err := dialUnix(ctx, d.Path)
	if err != nil {
		return nil, err
	}
	return newConn(poll.Adopt(c), d), nil
}

func dialUnix(ctx context.Context, path string) (net.Conn, error) {
	if err := checkSocketPath(path); err != nil {
		return nil, err
	}
	c, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, cause(ctx, err)
	}
	return c, nil
}

func (unixTransport) Listen(ctx context.Context, d Description, cfg Config) (Listener, error) {
	if err := checkSocketPath(d.Path); err != nil {
		return nil, err
	}
	if abstract := runtime.GOOS == "linux" && d.Path[0] == '@'; !abstract {
		// A socket that is bound and not yet listening looks stale, so starters take turns.
		defer lockDirectory(ctx, filepath.Dir(d.Path))()
		if err := removeStale(ctx, d.Path); err != nil {
			return nil, err
		}
	}
	l, err := new(net.ListenConfig).Listen(ctx, "unix", d.Path)
	if err != nil {
		return nil, cause(ctx, err)
	}
	return newSocketListener(l, d, cfg.Logger), nil
}

func checkSocketPath(path string) error {
	if len(path) > maxSocketPath {
		return fmt.Errorf("the path has %d bytes, and a socket's may have %d", len(path), maxSocketPath)
	}
	return nil
}

// removeStale deletes path if it is a socket on which nobody listens.
func removeStale(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing there, or a fault that listening will name
	}
	if info.Mode()&fs.ModeSocket == 0 {
		return fmt.Errorf("the path is not a socket, and is left alone: %w", fs.ErrExist)
	}
	c, err := dialUnix(ctx, path)
	switch {
	case err == nil:
		_ = c.Close()
		return fmt.Errorf("another listener is there: %w", syscall.EADDRINUSE)
	case errno.Is(err, syscall.ECONNREFUSED):
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("a socket is there, and can't be replaced: %w", err)
	}
	return nil
}
