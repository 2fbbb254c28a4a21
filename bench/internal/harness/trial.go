package harness

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// options apply to every row, and travel with one into netlab.
type options struct {
	Runs    int
	Quick   bool
	Verbose bool
	Alone   bool
}

// A Trial is one run of one side. Its end stops its children and removes Dir.
type Trial struct {
	Quick bool   // do only enough work to show that the row functions
	Dir   string // an empty directory

	ctx      context.Context
	fail     context.CancelCauseFunc
	verbose  bool
	children sync.WaitGroup
}

// Context ends at the row's timeout, and as soon as a child fails.
func (t *Trial) Context() context.Context { return t.ctx }

// try calls f in a new Trial.
func try(ctx context.Context, timeout time.Duration, o options, f func(*Trial) error) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout))
	defer cancel()

	t := &Trial{Quick: o.Quick, Dir: dir, verbose: o.Verbose}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	defer t.children.Wait()
	defer t.fail(nil)

	err = f(t)
	if cause := context.Cause(t.ctx); cause != nil {
		return cause // whatever f saw followed from it
	}
	return err
}

// A result is all that is known of one row.
type result struct {
	Row     string       `json:"row"`
	Netlab  []string     `json:"netlab,omitempty"`
	Skipped string       `json:"skipped,omitempty"`
	Error   string       `json:"error,omitempty"`
	Sides   []sideResult `json:"sides,omitempty"`
	Figures []verdict    `json:"figures,omitempty"`
}

type sideResult struct {
	Name    string   `json:"name"`
	Skipped string   `json:"skipped,omitempty"`
	Error   string   `json:"error,omitempty"`
	Runs    []Values `json:"runs,omitempty"`
}

func (s sideResult) ok() bool { return s.Skipped == "" && s.Error == "" }

// measure runs the sides in turn, so that a change in the machine's speed meets
// all of them. A side that fails once has no figures.
func measure(ctx context.Context, r Row, o options) result {
	res := result{Row: r.Name, Netlab: r.Netlab}
	for i, s := range r.Sides {
		res.Sides = append(res.Sides, sideResult{Name: s.Name, Skipped: missing(s.Needs)})
		if o.Alone && i > 0 {
			res.Sides[i].Skipped = "-alone is set"
		}
	}
	for run := 0; run < o.Runs && res.Sides[0].ok(); run++ {
		for k := range r.Sides {
			i := (k + run) % len(r.Sides) // nobody always goes first
			side := &res.Sides[i]
			if !side.ok() {
				continue
			}
			err := try(ctx, r.Timeout, o, func(t *Trial) error {
				values, err := r.Sides[i].Run(t)
				if err == nil {
					err = r.checkValues(i, values)
				}
				side.Runs = append(side.Runs, values)
				return err
			})
			if err != nil {
				side.Error, side.Runs = err.Error(), nil
			}
		}
	}
	if res.Sides[0].ok() {
		for _, f := range r.Figures {
			res.Figures = append(res.Figures, judge(f, res.Sides))
		}
	}
	return res
}

// measureExpanded measures the rows that r finds, each with r's timeout.
func measureExpanded(ctx context.Context, r Row, o options) (results []result) {
	var found []Row
	err := try(ctx, r.Timeout, o, func(t *Trial) (err error) {
		found, err = r.Expand(t)
		return err
	})
	switch {
	case err != nil:
		return []result{{Row: r.Name, Error: err.Error()}}
	case len(found) == 0:
		return []result{{Row: r.Name, Skipped: "this machine has no device for it"}}
	}
	for _, row := range found {
		row.Timeout = r.Timeout
		if err := row.validate(); err != nil {
			results = append(results, result{Row: row.Name, Error: err.Error()})
		} else {
			results = append(results, measure(ctx, row, o))
		}
	}
	return results
}

// checkValues keeps a forgotten measurement from passing as a very good zero.
func (r Row) checkValues(side int, values Values) error {
	for _, f := range r.Figures {
		if _, ok := values[f.Name]; !ok && (side == 0 || slices.Contains(f.Beside, r.Sides[side].Name)) {
			return fmt.Errorf("it did not measure %q", f.Name)
		}
	}
	for name, v := range values {
		if math.IsNaN(v) || math.IsInf(v, 0) || v < 0 {
			return fmt.Errorf("it measured %v for %q", v, name)
		}
	}
	return nil
}

// missing returns why the programs cannot all be run, or "".
func missing(programs []string) string {
	for _, p := range programs {
		if _, err := exec.LookPath(p); err != nil {
			return p + " is not installed"
		}
	}
	return ""
}
