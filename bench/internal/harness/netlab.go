package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

// inNetlab is set in the process that measures a row under netlab.
var inNetlab bool

// HostIP is the address of eth0 on netlab's host hK.
func HostIP(host int) string { return fmt.Sprint("198.18.0.", host) }

type netlabArgs struct {
	Row     string
	Options options
}

var netlabRole = NewRole("netlab", func(ctx context.Context, parent *Parent, a netlabArgs) error {
	inNetlab = true
	i := slices.IndexFunc(rows, func(r Row) bool { return r.Name == a.Row })
	if i < 0 {
		return fmt.Errorf("no row is named %q", a.Row)
	}
	return parent.Send(measure(ctx, rows[i], a.Options))
})

// measureInNetlab has a second harness measure the row on a private network.
func measureInNetlab(ctx context.Context, r Row, o options) result {
	res := result{Row: r.Name, Netlab: r.Netlab}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		res.Skipped = "netlab needs root on Linux"
		return res
	}
	if res.Skipped = missing([]string{"ip", "tc", "nft", "ethtool", "unshare"}); res.Skipped != "" {
		return res
	}
	timeout := time.Minute + time.Duration(o.Runs*len(r.Sides))*(r.Timeout+grace)
	err := try(ctx, timeout, o, func(t *Trial) error {
		netlab, err := Script("netlab")
		if err != nil {
			return err
		}
		wrapper := slices.Concat([]string{netlab}, r.Netlab, []string{"--"})
		inner := netlabRole.StartUnder(t, wrapper, netlabArgs{r.Name, o})
		if err := inner.Recv(&res); err != nil {
			return err
		}
		return inner.Wait()
	})
	if err != nil {
		res.Error, res.Figures = err.Error(), nil
	}
	return res
}

// Script returns the path of a script in the repository's .ci directory.
func Script(name string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".ci", name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
		if _, err := os.Stat(filepath.Join(dir, "bench", "go.mod")); err == nil {
			break // the repository's root: a script above it is not ours
		}
	}
	return "", fmt.Errorf("cannot find .ci/%s: run from inside the repository", name)
}
