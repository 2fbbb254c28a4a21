package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

// A loop is work that processes do in lockstep. Each reads the host's clock
// before every round, and leaves its stamps in a file; ours and a peer's files
// then go through the same check and the same arithmetic.
type loop struct {
	Processes int
	Warmup    int
	Rounds    int
	Dir       string
}

// newLoop gives larger groups fewer rounds, so that runs take about as long.
func newLoop(t *harness.Trial, processes int) loop {
	rounds := 80_000 / processes
	if t.Quick {
		rounds /= 20
	}
	return loop{Processes: processes, Warmup: rounds / 10, Rounds: rounds, Dir: t.Dir}
}

func (l loop) file(rank int) string { return filepath.Join(l.Dir, fmt.Sprint("stamps.", rank)) }

// run does one process's part. The last round is not timed: it keeps the file
// writes of the fast away from the last stamps of the slow.
func (l loop) run(rank int, round func() error) error {
	stamps := make([]int64, l.Warmup+l.Rounds+1)
	for i := range stamps {
		stamps[i] = time.Now().UnixNano()
		if err := round(); err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
	}
	data, err := binary.Append(nil, binary.NativeEndian, stamps[l.Warmup:])
	if err != nil {
		return err
	}
	return os.WriteFile(l.file(rank), data, 0o600)
}

// values returns the median, p99 and mean of a round, in µs.
func (l loop) values() (harness.Values, error) {
	stamps := make([][]int64, l.Processes)
	for rank := range stamps {
		data, err := os.ReadFile(l.file(rank))
		if err != nil {
			return nil, err
		}
		stamps[rank] = make([]int64, l.Rounds+1)
		if _, err := binary.Decode(data, binary.NativeEndian, stamps[rank]); err != nil {
			return nil, fmt.Errorf("stamps of process %d: %w", rank, err)
		}
	}
	return roundTimes(stamps)
}

// roundTimes times each round from the last entry to the last exit, so that no
// process's place in the algorithm flatters it. The times add up to the whole run.
func roundTimes(stamps [][]int64) (harness.Values, error) {
	var times []float64
	var lastEntry int64
	var sum float64
	column := make([]int64, len(stamps))
	for i := range stamps[0] {
		for rank := range stamps {
			column[rank] = stamps[rank][i]
		}
		first, last := slices.Min(column), slices.Max(column)
		if i > 0 {
			if first < lastEntry {
				return nil, fmt.Errorf("process %d left round %d %v before all had entered, or the clock was set back",
					slices.Index(column, first), i, time.Duration(lastEntry-first))
			}
			took := float64(last-lastEntry) / 1e3
			times, sum = append(times, took), sum+took
		}
		lastEntry = last
	}
	return harness.Values{
		"median": harness.Quantile(times, 0.5),
		"p99":    harness.Quantile(times, 0.99),
		"mean":   sum / float64(len(times)),
	}, nil
}
