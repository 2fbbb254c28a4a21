package co

import (
	"net/http"
	"strings"

	"github.com/collage/collage/internal/metrics"
)

// MetricsHandler serves [Node.Stats] in Prometheus's text format. It asks for no password,
// and shows the names and labels of the node's peers to whoever can reach it.
// Package co/monitor adds barriers, replicas and the cluster's health.
func (n *Node) MetricsHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		metrics.Serve(w, n.Stats().metrics())
	})
}

var nodeMetrics = []metrics.Metric[Stats]{
	metrics.New("uptime_seconds", "Time since the node started.", func(s Stats) float64 { return s.Uptime.Seconds() }),
	metrics.New("peers", "Peers that are connected.", func(s Stats) float64 { return float64(len(s.Peers)) }),
	metrics.New("peers_joined_total", "Peers that have connected.", func(s Stats) float64 { return float64(s.Joined) }),
	metrics.New("peers_left_total", "Peers that have said goodbye.", func(s Stats) float64 { return float64(s.Left) }),
	metrics.New("peers_lost_total", "Peers that went without a goodbye.", func(s Stats) float64 { return float64(s.Lost) }),
}

var peerMetrics = []metrics.Metric[PeerStats]{
	metrics.New("peer_round_trip_seconds", "Round trip to the peer, or 0 until it is measured.", func(p PeerStats) float64 { return p.RoundTrip.Seconds() }),
	metrics.New("peer_sent_bytes_total", "Bytes sent to the peer, without multicast.", func(p PeerStats) float64 { return float64(p.BytesSent) }),
	metrics.New("peer_received_bytes_total", "Bytes received from the peer, without multicast.", func(p PeerStats) float64 { return float64(p.BytesReceived) }),
	metrics.New("peer_queued_bytes", "Bytes that wait to be sent to the peer.", func(p PeerStats) float64 { return float64(p.BytesQueued) }),
}

var groupMetrics = []metrics.Metric[GroupStats]{
	metrics.New("group_members", "Other members of the multicast group.", func(g GroupStats) float64 { return float64(g.Members) }),
	metrics.New("group_peers", "Peers that are known to hear the group.", func(g GroupStats) float64 { return float64(g.Peers) }),
	metrics.New("group_sent_bytes_total", "Bytes sent to the group, without repairs.", func(g GroupStats) float64 { return float64(g.BytesSent) }),
	metrics.New("group_received_bytes_total", "Bytes received from the group.", func(g GroupStats) float64 { return float64(g.BytesReceived) }),
	metrics.New("group_repairs_sent_total", "Datagrams that were sent again.", func(g GroupStats) float64 { return float64(g.RepairsSent) }),
	metrics.New("group_repairs_asked_total", "Gaps that were reported to their writers.", func(g GroupStats) float64 { return float64(g.RepairsAsked) }),
	metrics.New("group_dropped_datagrams_total", "Stray, truncated, foreign and replayed datagrams.", func(g GroupStats) float64 { return float64(g.Dropped) }),
	metrics.New("group_evictions_total", "Readers that the node stopped waiting for.", func(g GroupStats) float64 { return float64(g.Evictions) }),
	metrics.New("group_window_bytes", "Bytes that are written and not yet acknowledged.", func(g GroupStats) float64 { return float64(g.Window) }),
}

func (s Stats) metrics() string {
	var b strings.Builder
	metrics.WriteValues(&b, "node_info", "The node's id and name.", map[string]float64{metrics.Labels("id", s.ID.String(), "name", s.Name): 1})
	// A node's labels are values, since their keys need not be names that Prometheus takes.
	labels := map[string]float64{}
	for key, value := range s.Labels {
		labels[metrics.Labels("key", key, "value", value)] = 1
	}
	metrics.WriteValues(&b, "node_label_info", "One of the node's labels.", labels)
	metrics.Write(&b, map[string]Stats{"": s}, nodeMetrics...)

	// The id keeps two peers of one name apart.
	peers := map[string]PeerStats{}
	for _, p := range s.Peers {
		peers[metrics.Labels("peer", p.Name, "peer_id", p.ID.String())] = p
	}
	metrics.Write(&b, peers, peerMetrics...)

	groups := map[string]GroupStats{}
	for _, g := range s.Groups {
		groups[metrics.Labels("group", g.Addr)] = g
	}
	metrics.Write(&b, groups, groupMetrics...)
	return b.String()
}
