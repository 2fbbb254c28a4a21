package main

import (
	"bufio"
	"context"
	"io"
	"net"

	"github.com/collage/collage/bench/internal/harness"
)

func init() {
	harness.Register(harness.Row{
		Name:    "burst",
		About:   "commits of 64 bytes back to back, each one synced, beside a bare socket with a write for each",
		Sides:   []harness.Side{{Name: "ours", Run: burst(ourBurstRole)}, {Name: "bare", Run: burst(bareBurstRole)}},
		Figures: []harness.Figure{{Name: "rate", Unit: "a second", Beside: []string{"bare"}, AtLeast: 3}},
	})
}

// burst times from rank 0's first message to rank 1's last.
func burst(role harness.Role[rank[int]]) func(*harness.Trial) (harness.Values, error) {
	return func(t *harness.Trial) (harness.Values, error) {
		count := 500_000
		if t.Quick {
			count /= 50
		}
		spans, err := runRanks[[2]int64](t, role, team{size: 2}, count)
		if err != nil {
			return nil, err
		}
		return harness.Values{"rate": 1e9 * float64(count) / float64(spans[1][1]-spans[0][0])}, nil
	}
}

// timeBurst sends or receives the messages, and finishes with the times of the start and the end.
func timeBurst(parent *harness.Parent, count int, message func(number int) error) error {
	start := now()
	for number := 1; number <= count; number++ {
		if err := message(number); err != nil {
			return err
		}
	}
	return parent.Finish([2]int64{start, now()})
}

type pose struct{ Data [64]byte }

var ourBurstRole = nodeRole("burst", zero[pose, int],
	func(ctx context.Context, parent *harness.Parent, r rank[int], m *member, p *pose) error {
		if err := m.enter(ctx); err != nil {
			return err
		}
		return timeBurst(parent, r.Work, func(number int) error { return shareStamped(ctx, m, p.Data[:], number) })
	})

var bareBurstRole = socketRole("bare burst", func(parent *harness.Parent, r rank[int], conns []net.Conn) error {
	var p pose
	in := bufio.NewReaderSize(conns[0], 64<<10)
	return timeBurst(parent, r.Work, func(number int) error {
		if r.Rank == 0 {
			stamp(p.Data[:], number)
			_, err := conns[0].Write(p.Data[:])
			return err
		}
		if _, err := io.ReadFull(in, p.Data[:]); err != nil {
			return err
		}
		return checkStamp(p.Data[:], number)
	})
})
