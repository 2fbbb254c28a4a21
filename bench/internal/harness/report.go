package harness

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Quantile returns the q-quantile of at least one value, interpolating between neighbours.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	low, high := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return low + part*(high-low)
}

// A spread sums up one side's runs for one figure.
type spread struct {
	Side   string  `json:"side"`
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func (s sideResult) spread(figure string) spread {
	var values []float64
	for _, run := range s.Runs {
		values = append(values, run[figure])
	}
	return spread{s.Name, Quantile(values, 0.5), slices.Min(values), slices.Max(values)}
}

// A verdict is a Figure with its measurements.
type verdict struct {
	Figure
	Ours    spread   `json:"ours"`
	Peer    *spread  `json:"peer,omitempty"`
	Ratio   *float64 `json:"ratio,omitempty"`   // of the medians; none to a peer's zero
	Outcome string   `json:"outcome,omitempty"` // met, missed or unjudged; empty without a target
}

func judge(f Figure, sides []sideResult) verdict {
	v := verdict{Figure: f, Ours: sides[0].spread(f.Name)}
	complete := true
	for _, side := range sides[1:] {
		if !slices.Contains(f.Beside, side.Name) {
			continue
		}
		if !side.ok() {
			complete = false // it might have been the best
			continue
		}
		if s := side.spread(f.Name); v.Peer == nil || (s.Median > v.Peer.Median) == (f.AtLeast != 0) {
			v.Peer = &s
		}
	}
	scale := 1.0
	if v.Peer != nil {
		if scale = v.Peer.Median; scale != 0 {
			v.Ratio = new(v.Ours.Median / scale)
		}
	}
	switch {
	case f.AtMost == 0 && f.AtLeast == 0:
	case !complete:
		v.Outcome = "unjudged"
	case f.AtMost != 0 && v.Ours.Median <= f.AtMost*scale, f.AtLeast != 0 && v.Ours.Median >= f.AtLeast*scale:
		v.Outcome = "met"
	default:
		v.Outcome = "missed"
	}
	return v
}

// A report is one invocation's results, and what -json prints.
type report struct {
	Machine string   `json:"machine"`
	Runs    int      `json:"runs"`
	Quick   bool     `json:"quick"`
	Rows    []result `json:"rows"`
}

// notes lists what was skipped and what failed.
func (r report) notes() (skipped, failed []string) {
	note := func(who, skip, err string) {
		if skip != "" {
			skipped = append(skipped, who+": skipped: "+skip)
		}
		if err != "" {
			failed = append(failed, who+": FAILED: "+strings.ReplaceAll(err, "\n", "\n    "))
		}
	}
	for _, row := range r.Rows {
		note(row.Row, row.Skipped, row.Error)
		for _, side := range row.Sides {
			note(row.Row+", "+side.Name, side.Skipped, side.Error)
		}
	}
	return skipped, failed
}

func (r report) print(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\nRuns of each side: %d. Figures are their median (least-greatest).\n", r.Machine, r.Runs)
	if r.Quick {
		b.WriteString("A quick run only shows that the rows work: do not quote it.\n")
	}
	b.WriteString("\n")
	lines := []string{"row\tfigure\tours\tpeer\tratio\ttarget\t"}
	for _, row := range r.Rows {
		for _, v := range row.Figures {
			peer, ratio := "-", "-"
			if v.Peer != nil {
				peer = v.Peer.Side + " " + v.Peer.format(v.Unit)
			}
			if v.Ratio != nil {
				ratio = number(*v.Ratio) + "×"
			}
			lines = append(lines, strings.Join([]string{row.Row, v.Name, v.Ours.format(v.Unit), peer, ratio, v.target(), v.Outcome}, "\t"))
		}
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if notes := slices.Concat(r.notes()); len(notes) > 0 {
		fmt.Fprintf(&b, "\n%s\n", strings.Join(notes, "\n"))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (s spread) format(unit string) string {
	if s.Min == s.Max {
		return number(s.Median) + " " + unit
	}
	return fmt.Sprintf("%s %s (%s-%s)", number(s.Median), unit, number(s.Min), number(s.Max))
}

func (f Figure) target() string {
	unit := "×"
	if len(f.Beside) == 0 {
		unit = " " + f.Unit
	}
	switch {
	case f.AtMost != 0:
		return fmt.Sprintf("≤ %g%s", f.AtMost, unit)
	case f.AtLeast != 0:
		return fmt.Sprintf("≥ %g%s", f.AtLeast, unit)
	}
	return "-"
}

// number gives at least three significant digits, and no exponent.
func number(v float64) string {
	if v == 0 {
		return "0"
	}
	return strconv.FormatFloat(v, 'f', max(0, 2-int(math.Floor(math.Log10(v)))), 64)
}
