package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/multicast"
)

const (
	groupAddress = "rsp://239.255.42.43:4243?interface=eth0"
	readers      = 4 // on hosts 2 to 5; host 1 writes
)

// A transfer is the number of bytes that a stream row moves to every reader.
type transfer int64

func (tr transfer) size(t *harness.Trial) int64 {
	if t.Quick {
		return int64(tr) / 10
	}
	return int64(tr)
}

func init() {
	row := func(name, flags string, tr transfer, peers []harness.Side, figures ...harness.Figure) {
		netlab := strings.Fields("--hosts 5 " + flags)
		harness.Register(harness.Row{
			Name:    "multicast/" + name,
			About:   fmt.Sprintf("a stream of %d MB to %d readers, on netlab %s", tr/1e6, readers, strings.Join(netlab, " ")),
			Netlab:  netlab,
			Sides:   append([]harness.Side{{Name: "ours", Run: tr.ours}}, peers...),
			Figures: figures,
		})
	}
	bare := harness.Side{Name: "bare UDP", Run: bareStream}
	row("stream", "", 1000e6, []harness.Side{bare},
		harness.Figure{Name: "rate", Unit: "MB/s", Beside: []string{bare.Name}, AtLeast: 0.5})

	const files transfer = 80e6
	for _, r := range [][2]string{{"wire", "--wire"}, {"loss1", "--loss 1"}, {"loss5", "--loss 5"}} {
		row(r[0], r[1], files, append(files.fileSenders(), bare),
			harness.Figure{Name: "rate", Unit: "MB/s", Beside: fileSenderNames, AtLeast: 1.3},
			harness.Figure{Name: "rate", Unit: "MB/s", Beside: []string{bare.Name}, AtLeast: map[string]float64{"wire": 0.85}[r[0]]})
	}
	row("capped", "--rate 200mbit --loss 5", 30e6, nil, harness.Figure{Name: "rate", Unit: "MB/s", AtLeast: 15})
	row("loss20", "--rate 200mbit --loss 20", 15e6, nil, harness.Figure{Name: "rate", Unit: "MB/s"})

	harness.Register(harness.Row{
		Name:    "multicast/stray",
		About:   "the share of truncated, damaged and foreign datagrams that a stream's readers count",
		Netlab:  []string{"--hosts", "6", "--rate", "1gbit"},
		Sides:   []harness.Side{{Name: "ours", Run: transfer(60e6).disturbed}},
		Figures: []harness.Figure{{Name: "counted", Unit: "%", AtLeast: 100}},
	})
}

func (tr transfer) ours(t *harness.Trial) (harness.Values, error) {
	rate, members, err := stream(t, tr.size(t), nothing)
	if err != nil {
		return nil, err
	}
	return harness.Values{"rate": rate}, harness.Stop(members...)
}

func (tr transfer) disturbed(t *harness.Trial) (harness.Values, error) {
	noise := strayRole.StartOn(t, readers+2, struct{}{})
	if err := noise.Recv(new(bool)); err != nil {
		return nil, err
	}
	_, members, err := stream(t, tr.size(t), nothing)
	if err != nil {
		return nil, err
	}
	var sent uint64
	if err := noise.Recv(&sent); err != nil {
		return nil, err
	}
	if err := tell(sent, members[1:]...); err != nil {
		return nil, err
	}
	counted, err := harness.Gather[float64](members[1:]...)
	if err != nil {
		return nil, err
	}
	return harness.Values{"counted": 100 * slices.Min(counted) / float64(sent)}, harness.Stop(append(members, noise)...)
}

// stream times a transfer from the first Write to the slowest reader's last byte.
// The writer is the first of the members. Before it writes, ready is called.
func stream(t *harness.Trial, size int64, ready func() error) (rate float64, members []*harness.Child, err error) {
	members = append(members, streamWriter.StartOn(t, 1, size))
	for i := range readers {
		members = append(members, streamReader.StartOn(t, i+2, size))
	}
	if _, err := harness.Gather[bool](members...); err != nil {
		return 0, nil, err
	}
	if err := ready(); err != nil {
		return 0, nil, err
	}
	if err := members[0].Send("write"); err != nil {
		return 0, nil, err
	}
	times, err := harness.Gather[int64](members...)
	if err != nil {
		return 0, nil, err
	}
	return megabytesPerSecond(size, slices.Max(times[1:])-times[0]), members, nil
}

func nothing() error { return nil }

// eventually polls for a state that has no event of its own.
func eventually(ctx context.Context, limit time.Duration, reached func() bool) bool {
	for deadline := time.Now().Add(limit); !reached(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// joinAll returns, and tells the parent, once this member knows all the others.
func joinAll(ctx context.Context, parent *harness.Parent) (*multicast.Group, error) {
	twoPeriods()
	g, err := multicast.Join(ctx, groupAddress, connection.Config{Insecure: true})
	if err != nil {
		return nil, err
	}
	if !eventually(ctx, 10*time.Second, func() bool { return g.Stats().Members >= readers }) {
		return nil, fmt.Errorf("the group is not complete: %+v", g.Stats())
	}
	return g, parent.Send(true)
}

var streamWriter = harness.NewRole("stream writer", func(ctx context.Context, parent *harness.Parent, size int64) error {
	g, err := joinAll(ctx, parent)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	start := now()
	if err := writePattern(g, size); err != nil {
		return err
	}
	if err := g.Flush(ctx); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "writer: %+v\n", g.Stats()) // for -v
	return parent.Finish(start)
})

var streamReader = harness.NewRole("stream reader", func(ctx context.Context, parent *harness.Parent, size int64) error {
	g, err := joinAll(ctx, parent)
	if err != nil {
		return err
	}
	defer g.Close()
	r, err := writersStream(ctx, g)
	if err != nil {
		return err
	}
	if err := readPattern(r, size); err != nil {
		return err
	}
	if err := parent.Send(now()); err != nil {
		return err
	}
	var strays uint64
	if err := parent.Recv(&strays); err != nil { // most rows stop it here
		return err
	}
	eventually(ctx, time.Second, func() bool { return g.Stats().Dropped >= strays })
	return parent.Finish(g.Stats().Dropped)
})

// writersStream waits for the one stream that has bytes: the other readers have theirs too.
func writersStream(ctx context.Context, g *multicast.Group) (io.Reader, error) {
	found := make(chan io.Reader, 1)
	go func() {
		for {
			c, err := g.Accept(ctx)
			if err != nil {
				return
			}
			go func() {
				first := make([]byte, 1)
				if _, err := io.ReadFull(c, first); err == nil {
					found <- io.MultiReader(bytes.NewReader(first), c)
				}
			}()
		}
	}()
	select {
	case r := <-found:
		return r, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
