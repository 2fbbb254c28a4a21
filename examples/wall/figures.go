package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// figures describe the wall's recent rounds.
type figures struct {
	Layout  Layout
	Frame   uint64
	FPS     float64
	Rounds  int    // that latency and skew were measured in
	Latency spread // from the last entry until the last tile has left
	Skew    spread // from the first tile's leaving to the last one's
	InStep  []bool // by tile
}

// spread is in milliseconds.
type spread struct{ Median, P99 float64 }

func newSpread(samples []time.Duration) spread {
	if len(samples) == 0 {
		return spread{}
	}
	slices.Sort(samples)
	at := func(percent int) float64 { return samples[len(samples)*percent/100].Seconds() * 1000 }
	return spread{at(50), at(99)}
}

func (s spread) String() string {
	return fmt.Sprintf("median %.3f ms, 99th percentile %.3f ms", s.Median, s.P99)
}

// figures sums up the kept rounds since a time. A round that dropped a tile
// counts in the frame rate, but not in latency and skew: it measures the grace.
func (m *monitor) figures(since time.Time) figures {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := figures{Layout: m.layout, Frame: m.newest}
	for _, t := range m.tiles {
		f.InStep = append(f.InStep, t.shows(m.newest))
	}
	var latency, skew []time.Duration
	newest := &m.rounds[m.newest%keptRounds]
	for n := m.newest; n > 0 && n+keptRounds > m.newest; n-- {
		r := &m.rounds[n%keptRounds]
		if r.number != n || r.at.IsZero() {
			continue
		}
		if span := newest.at.Sub(r.at); span > 0 {
			f.FPS = float64(m.newest-n) / span.Seconds()
		}
		if r.at.Before(since) {
			break
		}
		if r.complete() && !r.held {
			latency, skew = append(latency, r.lastOut-r.lastIn), append(skew, r.lastOut-r.firstOut)
		}
	}
	f.Rounds, f.Latency, f.Skew = len(latency), newSpread(latency), newSpread(skew)
	return f
}

// showProgress prints a line a second until stop is called.
func (m *monitor) showProgress(frames uint64) (stop func()) {
	of := ""
	if frames > 0 {
		of = fmt.Sprint("/", frames)
	}
	done := make(chan struct{})
	var printer sync.WaitGroup
	printer.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-done:
				return
			case now := <-tick:
				if f := m.figures(now.Add(-time.Second)); f.Frame > 0 {
					m.print(fmt.Sprintf("frame %4d%s  %s\n", f.Frame, of, f.progress()))
				}
			}
		}
	})
	return func() {
		close(done)
		printer.Wait()
	}
}

func (f figures) progress() string {
	if f.Rounds == 0 {
		return "waiting for tiles"
	}
	inStep := 0
	for _, in := range f.InStep {
		if in {
			inStep++
		}
	}
	return fmt.Sprintf("%5.1f frames/s  barrier %.3f ms  skew %.3f ms  %d of %d tiles",
		f.FPS, f.Latency.Median, f.Skew.Median, inStep, len(f.InStep))
}

func (m *monitor) showSummary() {
	f := m.figures(time.Time{})
	m.mu.Lock()
	took, frames := m.rounds[f.Frame%keptRounds].at.Sub(m.first.at).Seconds(), f.Frame-m.first.number+1
	m.mu.Unlock()

	var s strings.Builder
	if took > 0 {
		fmt.Fprintf(&s, "%d frames in %.1f s: %.1f frames/s\n", frames, took, float64(frames-1)/took)
	}
	if f.Rounds > 0 {
		fmt.Fprintf(&s, "barrier latency  %v (last in to last out)\n", f.Latency)
		fmt.Fprintf(&s, "swap skew        %v (first tile out to last)\n", f.Skew)
		fmt.Fprintf(&s, "both over %d rounds, by each process's wall clock against the round's time\n", f.Rounds)
	}
	m.print(s.String())
}

func (m *monitor) print(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprint(m.out, text)
}
