package co

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// MetricsHandler serves [Node.Stats] in Prometheus's text format. It asks for no password,
// and shows the names and labels of the node's peers to whoever can reach it.
func (n *Node) MetricsHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = io.WriteString(w, n.Stats().metrics()) // an error means that the scraper has gone
	})
}

// A metric is one number of each T. It is a counter if its name ends in _total.
type metric[T any] struct {
	name, help string
	value      func(T) float64
}

var nodeMetrics = []metric[Stats]{
	{"uptime_seconds", "Time since the node started.", func(s Stats) float64 { return s.Uptime.Seconds() }},
	{"peers", "Peers that are connected.", func(s Stats) float64 { return float64(len(s.Peers)) }},
	{"peers_joined_total", "Peers that have connected.", func(s Stats) float64 { return float64(s.Joined) }},
	{"peers_left_total", "Peers that have said goodbye.", func(s Stats) float64 { return float64(s.Left) }},
	{"peers_lost_total", "Peers that went without a goodbye.", func(s Stats) float64 { return float64(s.Lost) }},
}

var peerMetrics = []metric[PeerStats]{
	{"peer_round_trip_seconds", "Round trip to the peer, or 0 until it is measured.", func(p PeerStats) float64 { return p.RoundTrip.Seconds() }},
	{"peer_sent_bytes_total", "Bytes sent to the peer, without multicast.", func(p PeerStats) float64 { return float64(p.BytesSent) }},
	{"peer_received_bytes_total", "Bytes received from the peer, without multicast.", func(p PeerStats) float64 { return float64(p.BytesReceived) }},
	{"peer_queued_bytes", "Bytes that wait to be sent to the peer.", func(p PeerStats) float64 { return float64(p.BytesQueued) }},
}

var groupMetrics = []metric[GroupStats]{
	{"group_members", "Other members of the multicast group.", func(g GroupStats) float64 { return float64(g.Members) }},
	{"group_peers", "Peers that are known to hear the group.", func(g GroupStats) float64 { return float64(g.Peers) }},
	{"group_sent_bytes_total", "Bytes sent to the group, without repairs.", func(g GroupStats) float64 { return float64(g.BytesSent) }},
	{"group_received_bytes_total", "Bytes received from the group.", func(g GroupStats) float64 { return float64(g.BytesReceived) }},
	{"group_repairs_sent_total", "Datagrams that were sent again.", func(g GroupStats) float64 { return float64(g.RepairsSent) }},
	{"group_repairs_asked_total", "Gaps that were reported to their writers.", func(g GroupStats) float64 { return float64(g.RepairsAsked) }},
	{"group_dropped_datagrams_total", "Stray, truncated, foreign and replayed datagrams.", func(g GroupStats) float64 { return float64(g.Dropped) }},
	{"group_evictions_total", "Readers that the node stopped waiting for.", func(g GroupStats) float64 { return float64(g.Evictions) }},
	{"group_window_bytes", "Bytes that are written and not yet acknowledged.", func(g GroupStats) float64 { return float64(g.Window) }},
}

func (s Stats) metrics() string {
	var b strings.Builder
	writeInfo(&b, "node_info", "The node's id and name.", []string{label("id", s.ID.String()) + "," + label("name", s.Name)})
	// A node's labels are values, since their keys need not be names that Prometheus takes.
	var labels []string
	for key, value := range s.Labels {
		labels = append(labels, label("key", key)+","+label("value", value))
	}
	writeInfo(&b, "node_label_info", "One of the node's labels.", labels)
	writeMetrics(&b, nodeMetrics, map[string]Stats{"": s})

	// The id keeps two peers of one name apart.
	peers := map[string]PeerStats{}
	for _, p := range s.Peers {
		peers[label("peer", p.Name)+","+label("peer_id", p.ID.String())] = p
	}
	writeMetrics(&b, peerMetrics, peers)

	groups := map[string]GroupStats{}
	for _, g := range s.Groups {
		groups[label("group", g.Addr)] = g
	}
	writeMetrics(&b, groupMetrics, groups)
	return b.String()
}

func writeInfo(b *strings.Builder, name, help string, labels []string) {
	ones := map[string]float64{}
	for _, l := range labels {
		ones[l] = 1
	}
	writeMetrics(b, []metric[float64]{{name, help, func(v float64) float64 { return v }}}, ones)
}

// writeMetrics takes the series by their labels, so that none can be written twice.
func writeMetrics[T any](b *strings.Builder, metrics []metric[T], series map[string]T) {
	if len(series) == 0 {
		return
	}
	order := slices.Sorted(maps.Keys(series))
	for _, m := range metrics {
		kind := "gauge"
		if strings.HasSuffix(m.name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(b, "# HELP collage_%s %s\n# TYPE collage_%[1]s %[3]s\n", m.name, m.help, kind)
		for _, labels := range order {
			value := strconv.FormatFloat(m.value(series[labels]), 'f', -1, 64)
			if labels != "" {
				labels = "{" + labels + "}"
			}
			fmt.Fprintf(b, "collage_%s%s %s\n", m.name, labels, value)
		}
	}
}

// The format has these three escapes and no others, and must be UTF-8.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, value string) string {
	return name + `="` + labelEscapes.Replace(strings.ToValidUTF8(value, "\uFFFD")) + `"`
}
