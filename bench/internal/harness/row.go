// Package harness runs benchmarks between processes, ours and its peers' in
// turn, and compares their medians. A benchmark calls [Register] for each of its
// rows and [NewRole] for each kind of child process.
package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Row is one piece of work, done by ours and by its peers.
type Row struct {
	Name    string        // "barrier/4"; the argument "barrier" selects it too
	About   string        // one line for -list
	Sides   []Side        // ours comes first
	Figures []Figure      // what is reported
	Netlab  []string      // if set, the row runs under .ci/netlab with these flags
	RDMA    bool          // if set, the row runs under .ci/rdma-vm, unless [RDMAHost] is set already
	Timeout time.Duration // for one run of one side; default one minute

	// Expand, in place of Sides and Figures, finds rows that depend on the machine, such as one
	// for each device. It runs only if the row is chosen. If it finds none, the row is skipped.
	Expand func(t *Trial) ([]Row, error)
}

// A Side is one way of doing a row's work.
type Side struct {
	Name  string
	Needs []string // programs; without one of them the side is skipped
	// Run does the work once, and returns an error if its outcome is wrong.
	Run func(t *Trial) (Values, error)
}

// Values are one run's measurements, by the name of their Figure.
type Values map[string]float64

// A Figure is one line of the report. It has at most one of AtMost and AtLeast,
// which bound the ratio ours/peer, or with no peer the value itself.
type Figure struct {
	Name    string   `json:"name"`
	Unit    string   `json:"unit"`
	Beside  []string `json:"beside,omitempty"` // names of sides; the best of them counts
	AtMost  float64  `json:"atMost,omitempty"`
	AtLeast float64  `json:"atLeast,omitempty"`
}

var rows []Row

// Register adds a row. It is called from init, and panics on a faulty row.
func Register(r Row) {
	if err := r.validate(); err != nil {
		panic(fmt.Sprintf("row %q: %v", r.Name, err))
	}
	if r.Timeout == 0 {
		r.Timeout = time.Minute
	}
	rows = append(rows, r)
}

func (r Row) validate() error {
	if r.Name == "" || r.Expand == nil && (len(r.Sides) == 0 || len(r.Figures) == 0) {
		return errors.New("it needs a name, a side and a figure")
	}
	if slices.ContainsFunc(rows, func(o Row) bool { return o.Name == r.Name }) {
		return errors.New("the name is taken")
	}
	for _, f := range r.Figures {
		if f.AtMost != 0 && f.AtLeast != 0 {
			return fmt.Errorf("figure %q has two targets", f.Name)
		}
		if len(f.Beside) > 1 && f.AtMost == 0 && f.AtLeast == 0 {
			return fmt.Errorf("figure %q needs a target to tell which peer is best", f.Name)
		}
		for _, peer := range f.Beside {
			if !slices.ContainsFunc(r.Sides[1:], func(s Side) bool { return s.Name == peer }) {
				return fmt.Errorf("figure %q is beside %q, which is not a peer", f.Name, peer)
			}
		}
	}
	return nil
}

// choose returns the rows that names select, or all of them for no names.
func choose(names []string) ([]Row, error) {
	if len(names) == 0 {
		return rows, nil
	}
	var chosen []Row
	for _, name := range names {
		before := len(chosen)
		for _, r := range rows {
			if strings.HasPrefix(r.Name+"/", name+"/") {
				chosen = append(chosen, r)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("no row is named %q: -list shows them, and flags go before rows", name)
		}
	}
	return chosen, nil
}
