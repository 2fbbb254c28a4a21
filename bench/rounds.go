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
	Frames    bool // rank 0 shares a frame before each barrier
	Shared    bool // each side has its defaults, and so shared memory
	Warmup    int
	Rounds    int
	Dir       string
}

// sized gives larger groups fewer rounds, so that runs take about as long.
func (l loop) sized(t *harness.Trial) loop {
	l.Rounds = 80_000 / l.Processes
	if t.Quick {
		l.Rounds /= 20
	}
	l.Warmup, l.Dir = l.Rounds/10, t.Dir
	return l
}

func stampFile(dir string, rank int) string { return filepath.Join(dir, fmt.Sprint("stamps.", rank)) }

// run does one process's part. The last round is not timed: it keeps the file
// writes of the fast away from the last stamps of the slow.
func (l loop) run(rank int, round func(number int) error) error {
	stamps := make([]int64, l.Warmup+l.Rounds+1)
	for i := range stamps {
		stamps[i] = time.Now().UnixNano()
		if err := round(i + 1); err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
	}
	return writeStamps(l.Dir, rank, stamps[l.Warmup:])
}

func writeStamps(dir string, rank int, stamps []int64) error {
	data, err := binary.Append(nil, binary.NativeEndian, stamps)
	if err != nil {
		return err
	}
	return os.WriteFile(stampFile(dir, rank), data, 0o600)
}

// readStamps returns as many stamps of each process.
func readStamps(dir string, processes, each int) ([][]int64, error) {
	stamps := make([][]int64, processes)
	for rank := range stamps {
		data, err := os.ReadFile(stampFile(dir, rank))
		if err != nil {
			return nil, err
		}
		stamps[rank] = make([]int64, each)
		if _, err := binary.Decode(data, binary.NativeEndian, stamps[rank]); err != nil {
			return nil, fmt.Errorf("stamps of process %d: %w", rank, err)
		}
	}
	return stamps, nil
}

// values returns the median, p99 and mean of a round in µs, and the rounds in a second.
func (l loop) values() (harness.Values, error) {
	stamps, err := readStamps(l.Dir, l.Processes, l.Rounds+1)
	if err != nil {
		return nil, err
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
		"rate":   1e6 * float64(len(times)) / sum,
	}, nil
}
