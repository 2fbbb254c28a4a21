package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	harness.Register(harness.Row{
		Name:    "bulk",
		About:   "a wholly changed object of 64 MiB to 4 replicas, beside bare sockets",
		Sides:   []harness.Side{bulkSide("ours", ourBulkRole, team{}), bulkSide("bare", bareBulkRole, team{})},
		Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: []string{"bare"}, AtLeast: 0.8}},
	})
	harness.Register(harness.Row{
		Name:    "secret/bulk",
		About:   "the bulk row with a secret, beside the same without",
		Sides:   []harness.Side{bulkSide("ours", ourBulkRole, team{secret: benchSecret}), bulkSide("plain", ourBulkRole, team{})},
		Figures: []harness.Figure{{Name: "time", Unit: "ms", Beside: []string{"plain"}, AtMost: 1.6}},
	})
}

type transfers struct{ Size, Warmup, Transfers int }

const bulkReplicas = 4

func bulkWork(t *harness.Trial) transfers {
	if t.Quick {
		return transfers{Size: 4 << 20, Transfers: 2}
	}
	return transfers{Size: 64 << 20, Warmup: 3, Transfers: 9}
}

func bulkSide(name string, role harness.Role[rank[transfers]], tm team) harness.Side {
	return harness.Side{Name: name, Run: func(t *harness.Trial) (harness.Values, error) {
		b := bulkWork(t)
		tm.size = 1 + bulkReplicas
		children, err := startRanks(t, role, tm, b)
		if err != nil {
			return nil, err
		}
		return b.time(children)
	}}
}

// time times each transfer from rank 0's call to the last return at the others. Making
// and checking the bytes happen between transfers, so that they take no core from one.
func (b transfers) time(children []*harness.Child) (harness.Values, error) {
	var times []float64
	for range b.Warmup + b.Transfers {
		if _, err := harness.Gather[bool](children...); err != nil {
			return nil, err
		}
		if err := tell("transfer", children[0]); err != nil {
			return nil, err
		}
		stamps, err := harness.Gather[int64](children...)
		if err != nil {
			return nil, err
		}
		times = append(times, float64(slices.Max(stamps[1:])-stamps[0]))
		if err := tell("check", children...); err != nil {
			return nil, err
		}
	}
	if _, err := harness.Gather[bool](children...); err != nil {
		return nil, err
	}
	median := harness.Quantile(times[b.Warmup:], 0.5)
	return harness.Values{"time": median / 1e6, "rate": megabytesPerSecond(int64(b.Size), int64(median))}, harness.Stop(children...)
}

// run is one rank's part. Two sets of random bytes take turns.
func (b transfers) run(parent *harness.Parent, sender bool, data *[]byte, transfer func() error) error {
	contents := [2][]byte{random(b.Size, 1), random(b.Size, 2)}
	for i := range b.Warmup + b.Transfers {
		if sender {
			copy(*data, contents[i%2])
		}
		if err := parent.Send(true); err != nil {
			return err
		}
		if sender {
			if err := parent.Recv(new(string)); err != nil {
				return err
			}
		}
		at := now()
		if err := transfer(); err != nil {
			return err
		}
		if !sender {
			at = now()
		}
		if err := errors.Join(parent.Send(at), parent.Recv(new(string))); err != nil {
			return err
		}
		if !bytes.Equal(*data, contents[i%2]) {
			return errWrongBytes
		}
	}
	return parent.Finish(true)
}

var ourBulkRole = nodeRole("bulk", func(r rank[transfers]) *scene { return &scene{Data: random(r.Work.Size, 0)} },
	func(ctx context.Context, parent *harness.Parent, r rank[transfers], m *member, s *scene) error {
		return r.Work.run(parent, r.Rank == 0, &s.Data, func() error { return m.share(ctx) })
	})

var bareBulkRole = socketRole("bare bulk", func(parent *harness.Parent, r rank[transfers], conns []net.Conn) error {
	data := random(r.Work.Size, 0)
	return r.Work.run(parent, r.Rank == 0, &data, func() (err error) {
		if r.Rank > 0 {
			_, err = io.ReadFull(conns[0], data)
			return err
		}
		results := make(chan error)
		for _, conn := range conns {
			go func() {
				_, err := conn.Write(data)
				results <- err
			}()
		}
		for range conns {
			err = errors.Join(err, <-results)
		}
		return err
	})
})
