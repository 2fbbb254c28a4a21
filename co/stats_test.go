package co_test

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/waittest"
)

func TestStatsCountTraffic(t *testing.T) {
	p := direct(t, co.Config{}, co.Config{Labels: map[string]string{"rack": "left"}})
	_, err := p.toServer.Clock(bounded(t))
	must(t, err)
	notes := handleNotes(p.server, 1)
	must(t, errorOf(note.Call(bounded(t), p.toServer, numbered{Padding: noise(large)})))
	wantNotes(t, notes, 1)

	local := p.client.Stats().Peers[0]
	if local.ID != p.server.ID() || local.Name != "server" || local.Labels["rack"] != "left" || local.RoundTrip <= 0 {
		t.Errorf("the client sees %+v", local)
	}
	remote, err := p.toServer.Stats(bounded(t))
	must(t, err)
	if remote.ID != p.server.ID() || remote.Name != "server" || remote.Uptime <= 0 || !slices.Equal(remote.Addrs, p.server.Addrs()) {
		t.Errorf("the server tells %+v", remote)
	}
	// A write is counted when it has returned, which may be after the peer has answered it.
	waittest.Eventually(t, "the call was counted", func() bool { return p.client.Stats().Peers[0].BytesSent >= large })
	for what, bytes := range map[string]uint64{"sent": p.client.Stats().Peers[0].BytesSent, "received": remote.Peers[0].BytesReceived} {
		if bytes < large || bytes > large*11/10 {
			t.Errorf("%d bytes %s for a call of %d", bytes, what, large)
		}
	}
	if local.BytesReceived == 0 || local.BytesReceived > large/10 {
		t.Errorf("%d bytes received for an empty answer", local.BytesReceived)
	}
}

func TestStatsCountTurnover(t *testing.T) {
	p := proxied(t, co.Config{}, co.Config{PeerTimeout: short})
	next := watch(t, p.server)
	next(co.Joined)
	guest := start(t, co.Config{Join: []string{p.server.Addr()}})
	next(co.Joined)
	must(t, guest.Close())
	next(co.Left)
	if s := p.server.Stats(); s.Joined != 2 || s.Left != 1 || s.Lost != 0 || len(s.Peers) != 1 {
		t.Errorf("after a goodbye: %+v", s)
	}
	p.proxy.Freeze()
	next(co.Lost)
	if s := p.server.Stats(); s.Joined != 2 || s.Left != 1 || s.Lost != 1 || len(s.Peers) != 0 {
		t.Errorf("after a loss: %+v", s)
	}
}

func TestPrometheusReadsTwoPeersOfOneHostileName(t *testing.T) {
	const name = "a\"} 1\ncollage_peers 99 \\n\\"
	n := start(t, co.Config{Name: name, Labels: map[string]string{name: name, "__name__": ""}})
	want := map[string]bool{}
	for range 2 {
		peer := start(t, co.Config{Name: name})
		must(t, errorOf(n.Connect(bounded(t), peer.Addr())))
		want[peer.ID().String()] = true
	}

	response := httptest.NewRecorder()
	n.MetricsHandler().ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
	if format := expfmt.ResponseFormat(response.Header()); format.FormatType() != expfmt.TypeTextPlain {
		t.Errorf("the format is %q", format)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	must(t, err)
	if peers := families["collage_peers"].GetMetric(); len(peers) != 1 || peers[0].Gauge.GetValue() != 2 {
		t.Errorf("collage_peers is %v", peers)
	}
	if labels := families["collage_node_label_info"].GetMetric(); len(labels) != 2 {
		t.Errorf("the labels are %v", labels)
	}
	for _, series := range families["collage_peer_sent_bytes_total"].GetMetric() {
		if series.Label[0].GetValue() == name {
			delete(want, series.Label[1].GetValue())
		}
	}
	if len(want) > 0 {
		t.Errorf("no series with the right name for %v", want)
	}
}
