package main

import "github.com/collage/collage/bench/internal/harness"

const (
	tenth = "a tenth"
	// Ten times the work should cost about ten times as much. Caches and the collector add a little.
	mostGrowth = 15
)

// tenfold sets some work beside a tenth of it.
func tenfold(size int, run func(t *harness.Trial, size int) (harness.Values, error)) []harness.Side {
	return []harness.Side{
		{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) { return run(t, size) }},
		{Name: tenth, Run: func(t *harness.Trial) (harness.Values, error) { return run(t, size/10) }},
	}
}

// linear returns figures that must grow no faster than the work.
func linear(unit string, names ...string) (figures []harness.Figure) {
	for _, name := range names {
		figures = append(figures, harness.Figure{Name: name, Unit: unit, Beside: []string{tenth}, AtMost: mostGrowth})
	}
	return figures
}
