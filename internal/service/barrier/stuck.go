package barrier

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

// maxNamed bounds the participants in one list of a log line.
const maxNamed = 16

func (d *driver) reportStuck() {
	var s Status
	d.step(func(t *tracker.Tracker, now time.Time) {
		d.stuckAlarm.armed = false
		stuck := t.Stuck(d.service.StuckAfter, now)
		if stuck {
			s = d.describe(now)
		}
	})
	if s.Round != 0 {
		d.service.node.Log().Warn("a barrier's round is stuck",
			"barrier", cmp.Or(s.Ref.Name, s.Ref.ID.String()), "round", s.Round, "version", s.Ref.Version, "height", s.Height,
			"missing", names(s.Missing), "idle", names(s.Idle), "waiting", names(s.Waiting))
	}
}

func names(list []ParticipantInfo) string {
	var named []string
	for _, p := range list[:min(len(list), maxNamed)] {
		named = append(named, p.Name)
	}
	if more := len(list) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(named, ", ")
}
