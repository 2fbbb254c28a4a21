package chaos_test

import (
	"maps"
	"slices"
	"time"
)

const (
	recoveryLimit = 10 * time.Second
	// groupProof is more than a group's probes come to, and no more than one large change.
	groupProof = 64 << 10
)

func (v *verdict) checkRecovery(cfg config, events []event) {
	calms := 0
	for i, e := range events {
		if e.Kind != calm {
			continue
		}
		calms++
		run, group := recovery(cfg, events, i)
		if len(run.missing) > 0 {
			v.complain(recovers, e, "no sign of %v", slices.Sorted(maps.Keys(run.missing)))
			continue
		}
		v.recoveries = append(v.recoveries, run.took)
		if len(group.missing) > 0 {
			v.complain(rightTransport, e, "the group did not feed %v", slices.Sorted(maps.Keys(group.missing)))
		} else if cfg.multicast {
			v.regroups = append(v.regroups, group.took)
		}
	}
	if calms == 0 {
		v.complain(recovers, event{}, "the run has no calm")
	}
}

// signs are what the logs still have to show, and how long after the calm the last one came.
type signs struct {
	missing map[string]bool
	took    time.Duration
}

func (s *signs) see(sign string, after time.Duration) {
	if s.missing[sign] {
		delete(s.missing, sign)
		s.took = after
	}
}

// recovery follows the calm at events[at], up to the limit or the next fault. Each living process has to hold
// a version that was made since, and to leave a round of each barrier that was released since: the elastic one
// together with all the others. With multicast, the group has to bring each tile a large change.
func recovery(cfg config, events []event, at int) (run, group signs) {
	living := map[string]bool{}
	for _, e := range events[:at] {
		switch e.Kind {
		case started:
			living[e.Proc] = true
		case exited:
			delete(living, e.Proc)
		}
	}
	run.missing, group.missing = map[string]bool{}, map[string]bool{}
	for proc := range living {
		for _, what := range []string{scene, strict, elastic} {
			run.missing[proc+"/"+what] = true
		}
		if cfg.failover && !isTile(proc) {
			delete(run.missing, proc+"/"+elastic)
		}
		if cfg.multicast && isTile(proc) {
			group.missing[proc] = true
		}
	}
	all, content := len(living), versionOf
	if cfg.failover {
		all, content = lockHeight, func(e event) masterVersion { return masterVersion{version: uint64(e.Sum)} }
	}
	since, fresh, received := events[at].At, map[masterVersion]bool{}, map[string]int64{}
	for _, e := range events[at:] {
		after := e.At - since
		if e.Kind == struck || after > recoveryLimit {
			break
		}
		switch {
		case e.Kind == offer && e.What == scene && e.Version != 1:
			fresh[content(e)] = true
		case e.Kind == holds && fresh[content(e)],
			e.Kind == round && e.Released > since && (e.What == strict || e.Entered == all):
			run.see(e.Proc+"/"+e.What, after)
		case e.Kind == traffic:
			if first, ok := received[e.Proc]; !ok {
				received[e.Proc] = e.N
			} else if e.N-first >= groupProof {
				group.see(e.Proc, after)
			}
		}
	}
	return run, group
}
