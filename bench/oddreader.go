package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/multicast"
)

// An oddity is a command that spoils host 6, and one that mends it.
type oddity struct{ name, spoil, mend string }

func init() {
	for _, o := range []oddity{
		{"mtu", "ip link set eth0 mtu 1500", "ip link set eth0 mtu 9000"},
		{
			"loss",
			"nft 'table ip odd { chain in { type filter hook input priority 0; ip daddr 224.0.0.0/4 numgen random mod 10 < 7 drop; }; }'",
			"nft delete table ip odd",
		},
	} {
		row := func(work, about, figure string, run func(*harness.Trial, func() error) (harness.Values, error)) {
			side := func(o oddity) func(*harness.Trial) (harness.Values, error) {
				return func(t *harness.Trial) (harness.Values, error) {
					values, err := run(t, func() error { return onHost6(o.spoil) })
					if err != nil {
						return nil, err
					}
					return values, onHost6(o.mend)
				}
			}
			harness.Register(harness.Row{
				Name:    "multicast/odd/" + work + "-" + o.name,
				About:   about + " over 1 Gbit/s while a fifth is odd, beside the same while it is sound",
				Netlab:  []string{"--hosts", "6", "--rate", "1gbit", "--mtu", "9000", "--wire"},
				Sides:   []harness.Side{{Name: "ours", Run: side(o)}, {Name: "sound", Run: side(oddity{spoil: "true", mend: "true"})}},
				Figures: []harness.Figure{{Name: figure, Unit: "MB/s", Beside: []string{"sound"}, AtLeast: 0.9}},
			})
		}
		row("stream", "a stream of 500 MB to 4 readers", "rate", oddStream)
		row("commit", "commits of 32 MiB to 4 replicas", "later", func(t *harness.Trial, spoil func() error) (harness.Values, error) {
			if err := spoil(); err != nil { // at once, as TCP learns its segment size when it connects
				return nil, err
			}
			return largeCommits(t, wall{Replicas: readers + 1, Group: true, Commits: 6}, readers)
		})
	}
}

func onHost6(script string) error {
	if out, err := exec.Command("ip", "netns", "exec", "h6", "sh", "-c", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

// oddStream includes the time that the writer takes to find the odd reader out.
func oddStream(t *harness.Trial, spoil func() error) (harness.Values, error) {
	odd := discardingReader.StartOn(t, readers+2, struct{}{})
	if err := odd.Recv(new(bool)); err != nil {
		return nil, err
	}
	rate, members, err := stream(t, transfer(500e6).size(t), spoil)
	if err != nil {
		return nil, err
	}
	return harness.Values{"rate": rate}, harness.Stop(append(members, odd)...)
}

var discardingReader = harness.NewRole("discarding reader", func(ctx context.Context, parent *harness.Parent, _ struct{}) error {
	g, err := multicast.Join(ctx, groupAddress, connection.Config{Insecure: true})
	if err != nil {
		return err
	}
	defer g.Close()
	if err := parent.Send(true); err != nil {
		return err
	}
	for c, err := g.Accept(ctx); err == nil; c, err = g.Accept(ctx) {
		go io.Copy(io.Discard, c) //nolint:errcheck // it is expected to be evicted
	}
	return nil
})
