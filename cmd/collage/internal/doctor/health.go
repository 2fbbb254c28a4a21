package doctor

import (
	"context"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
)

// cures leaves out the kinds that the doctor's own dials explain better.
var cures = map[health.Kind]string{
	health.HeldUp:     "Watch it with collage top, and look at that node's log.",
	health.Members:    "Start what is missing, or look at its log.",
	health.NoMaster:   "Start the application, or look at its log.",
	health.Expected:   "Start what is missing, or look at its log.",
	health.TwoMasters: "Stop one of them.",
	health.Name:       "Stop the one that is too many, or give it another name.",
	health.Lag:        "That node syncs too slowly, or not at all.",
	health.Multicast:  "Run doctor on its host, with that group in --listen.",
	health.Clock:      "Run NTP or PTP on its host.",
}

func (d *doctor) checkHealth(ctx context.Context, n *co.Node) {
	findings := health.NewObserver(n, health.Config{Expect: d.Expect}).Snapshot(ctx).Findings
	for _, f := range findings {
		check := "health"
		if f.Kind == health.Multicast {
			check = "multicast"
		}
		switch cure := cures[f.Kind]; {
		case cure == "":
		case f.Level == health.Warning || f.Level == health.Slow:
			d.warn(check, f.Text, cure, "")
		default:
			d.fault(check, f.Text, cure, "")
		}
	}
	if len(findings) == 0 {
		d.ok("health", "no node, barrier or replica is missing, late or there twice")
	}
}
