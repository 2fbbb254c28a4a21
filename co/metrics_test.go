package co

import (
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"github.com/collage/collage/multicast"
)

func TestMetricsKeepAnyText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{`"`, `\`, `\n`, "\n", "\r", "\x00", "\x1b", "\xff", "} 1", ",", "# ", "é", "a"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		s := Stats{
			Name: text, Labels: map[string]string{text + "\xfe": text, text + "\xfd": text},
			Peers:  []PeerStats{{ID: ID{1}, Name: text}, {ID: ID{2}, Name: text}},
			Groups: []GroupStats{{Addr: text}},
		}
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(s.metrics()))
		if err != nil {
			t.Fatalf("%v in\n%s", err, s.metrics())
		}
		// The two labels are one once they are UTF-8, and a scrape must not repeat a series.
		for name, want := range map[string]struct{ series, label int }{
			"node_info": {1, 1}, "node_label_info": {1, 1}, "peer_queued_bytes": {2, 0}, "group_peers": {1, 0},
		} {
			series := families["collage_"+name].GetMetric()
			if len(series) != want.series {
				t.Fatalf("%s has %d series, want %d", name, len(series), want.series)
			}
			if got := series[0].Label[want.label].GetValue(); got != strings.ToValidUTF8(text, "\uFFFD") {
				t.Fatalf("%s has %q for %q", name, got, text)
			}
		}
	})
}

func TestEachMetricHasItsCounter(t *testing.T) {
	text := Stats{
		Uptime: 1.5e9, Joined: 2, Left: 3, Lost: 4,
		Peers: []PeerStats{{RoundTrip: 25e4, BytesSent: 1 << 40, BytesReceived: 6, BytesQueued: 7}},
		Groups: []GroupStats{{Peers: 8, Stats: multicast.Stats{
			Members: 9, BytesSent: 10, BytesReceived: 11, RepairsSent: 12, RepairsAsked: 13, Dropped: 14, Evictions: 15, Window: 16,
		}}},
	}.metrics()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{
		"uptime_seconds": 1.5, "peers": 1, "peers_joined_total": 2, "peers_left_total": 3, "peers_lost_total": 4,
		"peer_round_trip_seconds": 0.00025, "peer_sent_bytes_total": 1 << 40, "peer_received_bytes_total": 6, "peer_queued_bytes": 7,
		"group_peers": 8, "group_members": 9, "group_sent_bytes_total": 10, "group_received_bytes_total": 11,
		"group_repairs_sent_total": 12, "group_repairs_asked_total": 13, "group_dropped_datagrams_total": 14,
		"group_evictions_total": 15, "group_window_bytes": 16,
	} {
		series := families["collage_"+name].GetMetric()[0]
		got := series.GetGauge().GetValue()
		if strings.HasSuffix(name, "_total") {
			got = series.GetCounter().GetValue()
		}
		if got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
