package harness

import (
	"encoding/xml"
	"slices"
	"testing"
)

func TestChartShowsTimesAndRatesAsSpeeds(t *testing.T) {
	sides := []sideResult{
		{Name: "ours", Runs: []Values{{"time": 1, "rate": 1}}},
		{Name: "<peer>", Runs: []Values{{"time": 4, "rate": 4}}},
	}
	beside := []string{"<peer>"}
	r := report{Rows: []result{{Row: "row", Figures: []verdict{
		judge(Figure{Name: "time", Beside: beside, AtMost: 0.5}, sides),
		judge(Figure{Name: "rate", Beside: beside, AtLeast: 0.5}, sides),
		judge(Figure{Name: "rate", Beside: beside}, sides),
	}}}}
	want := []bar{{"row time, beside <peer>", 4}, {"row rate, beside <peer>", 0.25}}
	if got := r.bars(); !slices.Equal(got, want) {
		t.Errorf("bars are %v, want %v", got, want)
	}

	data, err := r.chart()
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Text []string `xml:"text"`
	}
	if err := xml.Unmarshal(data, &svg); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{want[0].label, "4.00×", "0.25×"} {
		if !slices.Contains(svg.Text, text) {
			t.Errorf("the chart lacks %q: %q", text, svg.Text)
		}
	}
	if _, err := (report{}).chart(); err == nil {
		t.Error("an empty report made a chart")
	}
}
