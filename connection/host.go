package connection

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/wait"
)

// hostFromInterface fills an empty host with the interface's address.
func (d *Description) hostFromInterface() error {
	if d.Host != "" || d.Interface == "" {
		return nil
	}
	ips, err := netif.Addresses(d.Interface)
	if err == nil {
		d.Host = ips[0].String()
	}
	return err
}

// dialHost tries the addresses of d's host side by side. It applies the off-host rule to each,
// since a name may resolve differently the second time.
func dialHost(ctx context.Context, d Description, cfg Config, dial func(context.Context, netip.AddrPort) (Connection, error)) (Connection, error) {
	ips, err := netif.Resolve(ctx, d.Host)
	if err != nil {
		return nil, cause(ctx, err)
	}
	c, winner, errs := wait.Race[Connection]{
		Tries:   len(ips),
		Discard: func(c Connection) { _ = c.Close() },
		Try: func(ctx context.Context, i int) (Connection, error) {
			if err := secure.Loopback(ips[i]); err != nil && cfg.confined() {
				return nil, err
			}
			return dial(ctx, netip.AddrPortFrom(ips[i], uint16(d.Port)))
		},
	}.Run(ctx)
	if winner >= 0 {
		return c, nil
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, secure.ErrRefused) }); i >= 0 {
		return nil, errs[i]
	}
	return nil, cause(ctx, errs[0])
}
