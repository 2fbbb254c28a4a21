package health

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/internal/service/condition"
	"github.com/collage/collage/object"
)

var epoch = time.Unix(1e9, 0)

// turning is a barrier with a round every period, whose members a, b and so on are late by these
// milliseconds, in rising order.
func turning(period int, late ...int) barrier.Status {
	at := func(millis int) time.Time { return epoch.Add(time.Duration(millis) * time.Millisecond) }
	s := barrier.Status{Ref: object.Ref{Name: "swap"}, Height: len(late), Round: 11, Time: at(10 * period)}
	for i := range late {
		s.Missing = append(s.Missing, barrier.Participant{Number: uint64(i + 1), Node: co.ID{byte(i + 1)}, Name: string(rune('a' + i))})
	}
	for round := range 10 {
		var info barrier.RoundInfo
		for i, by := range late {
			info.Round.Time = at(round*period + by)
			info.Arrivals = append(info.Arrivals, barrier.Arrival{Participant: uint64(i + 1), Time: info.Round.Time})
		}
		s.History = append(s.History, info)
	}
	return s
}

func TestVerdicts(t *testing.T) {
	stuck, short, resting, dropped := turning(16, 0, 1), turning(16), turning(50, 0, 40), turning(16, 0, 1)
	stuck.Waiting, stuck.Missing = stuck.Missing[:1], stuck.Missing[1:]
	stuck.Waiting[0].Since = stuck.Time.Add(-2 * time.Second)
	short.Waiting, short.Height = stuck.Waiting, 3
	resting.Time = resting.Time.Add(time.Minute)
	dropped.Grace, dropped.Idle = time.Second, []barrier.Participant{{Number: 9, Name: "z"}}
	for want, status := range map[string]barrier.Status{
		"ok: Nobody holds up barrier swap: 62.5 rounds/s.":                                   turning(16, 0, 9, 9, 10, 10),
		"ok: Nobody holds up barrier swap: 1.0 rounds/s.":                                    turning(1000, 0, 0, 20),
		"ok: Nobody holds up barrier swap: 50.0 rounds/s.":                                   turning(20, 0, 5),
		"ok: Nobody holds up barrier swap: it is not turning.":                               resting,
		"slow: c holds up barrier swap: 40 ms a round, 80% of the time.":                     turning(50, 0, 5, 45),
		"slow: b holds up barrier swap: 25 ms a round, 50% of the time.":                     turning(50, 0, 25),
		"slow: d and e hold up barrier swap: 40 ms a round, 80% of the time.":                turning(50, 0, 5, 5, 44, 45),
		"stuck: b holds up barrier swap: the others have waited for 2.0 s.":                  stuck,
		"stuck: Barrier swap has waited for 2.0 s with 1 of 3: the rest have not mapped it.": short,
		"absent: z: out of barrier swap, which goes on at 62.5 rounds/s.":                    dropped,
	} {
		if v := JudgeBarrier(status, "a", nil).Verdict; string(v.Level)+": "+v.Text != want {
			t.Errorf("got %+v, want %s", v, want)
		}
	}
}

func told(answers []answer, at time.Time) *sample { return &sample{time: at, answers: answers} }

func answerOf(id byte, name string, uptime time.Duration, sent uint64) answer {
	g := co.GroupStats{Addr: "rsp://group"}
	g.RepairsSent = sent / 100
	return answer{Member: Member{Stats: co.Stats{ID: co.ID{id}, Name: name, Uptime: uptime, Groups: []co.GroupStats{g}, Peers: []co.PeerStats{
		{ID: co.ID{99}, BytesSent: sent}, {ID: co.ID{98}, BytesSent: 7 * sent, Labels: map[string]string{wire.ToolLabel: "top"}},
	}}}}
}

func TestRates(t *testing.T) {
	var h history
	h.add(told([]answer{answerOf(1, "a", time.Second, 5000)}, epoch))
	if s := h.add(told([]answer{answerOf(1, "a", 3*time.Second, 7000)}, epoch)); s.Nodes[0].Sent != 1000 || s.Groups[0].Repairs != 10 {
		t.Errorf("got %+v", s)
	}
	if s := h.add(told([]answer{answerOf(1, "a", 4*time.Second, 300)}, epoch)); s.Nodes[0].Sent != 300 {
		t.Errorf("after a redial: %+v", s.Nodes)
	}
}

func TestAPromotionsLeapIsNoCommits(t *testing.T) {
	var h history
	a, s := answerOf(1, "standby", 1, 0), Snapshot{}
	for i, v := range []object.Version{7, 2*lineage.Stride + 67} {
		a.objects, a.listed = []object.Info{{Ref: object.Ref{Version: v}}}, epoch.Add(time.Duration(i)*time.Second)
		s = h.add(told([]answer{a}, epoch))
	}
	if s.Objects[0].Rate != 60 {
		t.Errorf("got %+v", s.Objects)
	}
}

func TestNodesThatFreezeAndGo(t *testing.T) {
	app, tile := answerOf(1, "app", 1, 0), answerOf(2, "tile", 1, 0)
	frozen := app
	app.barriers, frozen.Err = []barrier.Status{turning(16, 0, 1)}, context.DeadlineExceeded
	var h history
	now := epoch
	for _, step := range []struct {
		after   time.Duration
		answers []answer
		want    string
	}{
		{0, []answer{app, tile}, "Nobody holds up"},
		{0, []answer{frozen, tile}, "app does not answer, and it tracks barrier swap"},
		{0, []answer{tile}, "Gone from the cluster: app."},
		{0, []answer{answerOf(3, "app", 1, 0), tile}, "Nobody waits"},
		{goneShownFor, []answer{tile}, "Nobody waits"},
		{0, nil, "No node answers"},
	} {
		now = now.Add(step.after)
		if v := h.add(told(step.answers, now)).Verdict; !strings.HasPrefix(v.Text, step.want) {
			t.Errorf("got %q, want %q", v.Text, step.want)
		}
	}
}

func TestFindings(t *testing.T) {
	const group = "rsp://239.255.42.43:4243?interface=eth0"
	for want, change := range map[string]func(s *sample, app, tile *answer){
		"": func(_ *sample, app, _ *answer) {
			app.condition.Gone = []condition.Gone{{Name: "long-gone"}}
			app.objects[0].Replicas[0].Lag = 30
		},
		"absent members [b]: Barrier swap has 2 of its 3 members. Missing: b.": func(_ *sample, app, _ *answer) {
			app.barriers[0].Height, app.condition.Gone = 3, []condition.Gone{{Name: "a", Ago: time.Hour}, {Name: "b", Ago: time.Minute}}
		},
		"absent members []: Barrier swap has 2 of its 3 members.": func(_ *sample, app, _ *answer) { app.barriers[0].Height = 3 },
		"absent members [new]: Barrier swap has 2 of its 3 members. Missing: new.\nabsent expected [new]: Expected, and not in the cluster: new.": func(s *sample, app, _ *answer) {
			app.barriers[0].Height, app.condition.Gone, s.expect = 3, []condition.Gone{{Name: "visitor"}}, []string{"tile", "new"}
		},
		"stuck no-master [head]: tile waits for camera and mesh, which no node serves. Missing: head.": func(_ *sample, _, tile *answer) {
			tile.condition = condition.Condition{Wanted: []string{"mesh", "camera"}, Gone: []condition.Gone{{Name: "head"}}}
		},
		"absent address []: No node answers at tcp://spare:1: EOF.":                                       func(s *sample, _, _ *answer) { s.unanswered = map[string]error{"tcp://spare:1": io.EOF} },
		"conflict two-masters [app tile]: app and tile each have a master of frame, with the same epoch.": func(_ *sample, app, tile *answer) { tile.objects = app.objects },
		"conflict name [app]: More than one node is named app.":                                           func(_ *sample, _, tile *answer) { tile.Stats.Name = "app" },
		"slow lag [tile]: tile lags 31 versions behind frame.":                                            func(_ *sample, app, _ *answer) { app.objects[0].Replicas[0].Lag = 31 },
		"warning multicast [tile]: tile gets unicast from app, in place of the group " + group + ".": func(_ *sample, app, _ *answer) {
			app.Stats.Groups[0].Addr, app.condition.Unicast = group, map[string][]string{group: {"tile"}}
		},
		"warning multicast [app]: app is heard in rsp://group by 0 of its 1 peers that list it.": func(_ *sample, app, tile *answer) { app.Stats.Peers[0].ID = tile.Stats.ID },
		"warning clock [tile]: The clock of tile is 2.0 s behind the others.":                    func(_ *sample, _, tile *answer) { tile.clock.Offset = -2 * time.Second },
	} {
		s := told([]answer{answerOf(1, "app", time.Hour, 0), answerOf(2, "tile", time.Hour, 0)}, epoch)
		app, tile := &s.answers[0], &s.answers[1]
		app.barriers = []barrier.Status{turning(16, 0, 1)}
		app.objects = []object.Info{{Ref: object.Named("frame"), Replicas: []object.ReplicaInfo{{Node: tile.Stats.ID, Name: "tile"}}}}
		change(s, app, tile)
		var got []string
		snapshot := new(history).add(s)
		for _, f := range snapshot.Findings {
			got = append(got, fmt.Sprintf("%s %s %v: %s", f.Level, f.Kind, f.Nodes, f.Text))
			if series := fmt.Sprintf("\ncollage_findings{kind=%q} 1\n", f.Kind); !strings.Contains(snapshot.Metrics(), series) {
				t.Errorf("the metrics lack %q", series)
			}
		}
		if strings.Join(got, "\n") != want || (snapshot.Verdict.Level == OK) != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANodeThatIsRestartedUnderAnotherNameIsNotMissed(t *testing.T) {
	for name, missed := range map[string]bool{"head-5678": false, "spare": false, "visitor": true} {
		var h history
		old, fresh := answerOf(1, "head-1234", time.Hour, 0), answerOf(2, name, time.Second, 0)
		if old.objects = []object.Info{{Ref: object.Named("frame")}}; name == "spare" {
			fresh.objects = old.objects
		}
		h.add(told([]answer{old}, epoch))
		if v := h.add(told([]answer{fresh}, epoch.Add(2*time.Second))).Verdict; (v.Kind == Gone) != missed {
			t.Errorf("after %s has come: %s", name, v.Text)
		}
	}
}

func TestAConflictLeavesOutAMasterOfAnotherEpoch(t *testing.T) {
	var s Snapshot
	for node, epoch := range []uint64{2, 1, 2} {
		s.Objects = append(s.Objects, Object{Name: "frame", Master: string(rune('a' + node)), Failover: Failover{Epoch: epoch}})
	}
	if found := s.conflicts(); len(found) != 1 || !slices.Equal(found[0].Nodes, []string{"a", "c"}) {
		t.Errorf("got %+v", found)
	}
}
