package health

import (
	"strings"

	"github.com/collage/collage/internal/metrics"
)

// maxExported bounds the objects among the metrics, as each is several series.
const maxExported = 1000

var barrierMetrics = []metrics.Metric[Barrier]{
	metrics.New("barrier_height", "Members that the barrier is meant to have.", func(b Barrier) float64 { return float64(b.Height) }),
	metrics.New("barrier_members", "Members that it has.", func(b Barrier) float64 { return float64(b.Present) }),
	metrics.New("barrier_rounds_total", "Rounds that it has released.", func(b Barrier) float64 { return float64(max(b.Round, 1) - 1) }),
	metrics.New("barrier_wait_seconds", "How long its open round has lasted.", func(b Barrier) float64 { return b.waited / 1000 }),
}

var memberMetrics = []metrics.Metric[Participant]{
	metrics.New("barrier_member_late_seconds", "How long after a round's first entry the member tends to come.", func(m Participant) float64 { return m.Late / 1000 }),
	metrics.New("barrier_member_holdup_ratio", "The share of the time in which half of the members wait for it.", func(m Participant) float64 { return m.Holds }),
}

var objectMetrics = []metrics.Metric[Object]{
	metrics.New("object_version", "The object's newest version.", func(o Object) float64 { return float64(o.Version) }),
	metrics.New("object_replicas", "Its replicas.", func(o Object) float64 { return float64(o.Replicas) }),
}

// Metrics is the snapshot in Prometheus's text format.
func (s *Snapshot) Metrics() string {
	var b strings.Builder
	findings, blamed, up := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, kind := range kinds {
		findings[metrics.Labels("kind", string(kind))] = 0
	}
	for _, f := range s.Findings {
		findings[metrics.Labels("kind", string(f.Kind))]++
		for _, name := range f.Nodes {
			blamed[metrics.Labels("kind", string(f.Kind), "level", string(f.Level), "node", name)] = 1
		}
	}
	for _, n := range s.Nodes {
		if labels := metrics.Labels("node", n.Name); n.State == "up" {
			up[labels] = 1
		} else {
			up[labels] += 0
		}
	}
	metrics.WriteValues(&b, "findings", "What collage check would report, by kind.", findings)
	metrics.WriteValues(&b, "finding_info", "A node that a finding names.", blamed)
	metrics.WriteValues(&b, "node_up", "Whether the node answers.", up)

	barriers, members := map[string]Barrier{}, map[string]Participant{}
	for _, one := range s.Barriers {
		barriers[metrics.Labels("barrier", one.Name, "node", one.Tracker)] = one
		for _, m := range one.Members {
			if labels := metrics.Labels("barrier", one.Name, "member", m.Name); m.Late >= members[labels].Late {
				members[labels] = m
			}
		}
	}
	metrics.Write(&b, barriers, barrierMetrics...)
	metrics.Write(&b, members, memberMetrics...)

	objects, lags := map[string]Object{}, map[string]float64{}
	for _, o := range s.Objects {
		if !o.named || len(objects) == maxExported {
			continue
		}
		objects[metrics.Labels("object", o.Name, "node", o.Master)] = o
		for _, r := range o.replicas {
			labels := metrics.Labels("object", o.Name, "replica", r.Name)
			lags[labels] = max(lags[labels], float64(r.Lag))
		}
	}
	metrics.Write(&b, objects, objectMetrics...)
	metrics.WriteValues(&b, "replica_lag_versions", "How many versions the replica is behind.", lags)
	return b.String()
}
