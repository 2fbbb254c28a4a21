package harness

import (
	"errors"
	"testing"
	"time"
)

func TestExpand(t *testing.T) {
	expand := func(found []Row, err error) []result {
		r := Row{Name: "each", Timeout: time.Minute, Expand: func(*Trial) ([]Row, error) { return found, err }}
		return measureExpanded(t.Context(), r, options{Runs: 1})
	}
	good := Row{
		Name:    "each/0",
		Sides:   []Side{{Name: "ours", Run: func(*Trial) (Values, error) { return Values{"rate": 7}, nil }}},
		Figures: []Figure{{Name: "rate"}},
	}
	got := expand([]Row{good, {Name: "each/1"}}, nil)
	if len(got) != 2 || len(got[0].Figures) != 1 || got[0].Figures[0].Ours.Median != 7 || got[1].Error == "" {
		t.Errorf("a good and a faulty row give %+v", got)
	}
	if got := expand(nil, nil); len(got) != 1 || got[0].Skipped == "" {
		t.Errorf("no rows give %+v", got)
	}
	if got := expand(nil, errors.New("broken")); len(got) != 1 || got[0].Error != "broken" {
		t.Errorf("an error gives %+v", got)
	}
}
