package top

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/object"
)

var epoch = time.Unix(1e9, 0)

// turning is a barrier with a round every period, whose members a, b and so on are late by these
// milliseconds, in rising order.
func turning(period int, late ...int) barrier.Status {
	at := func(millis int) time.Time { return epoch.Add(time.Duration(millis) * time.Millisecond) }
	s := barrier.Status{Ref: object.Ref{Name: "swap"}, Height: len(late), Time: at(10 * period)}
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
		"ok: Nobody holds up barrier swap: it is not turning.":                               resting,
		"slow: c holds up barrier swap: 40 ms a round, 80% of the time.":                     turning(50, 0, 5, 45),
		"slow: b holds up barrier swap: 25 ms a round, 50% of the time.":                     turning(50, 0, 25),
		"slow: d and e hold up barrier swap: 40 ms a round, 80% of the time.":                turning(50, 0, 5, 5, 44, 45),
		"stuck: b holds up barrier swap: the others have waited for 2.0 s.":                  stuck,
		"stuck: Barrier swap has waited for 2.0 s with 1 of 3: the rest have not mapped it.": short,
		"absent: z: out of barrier swap, which goes on at 62.5 rounds/s.":                    dropped,
	} {
		if v := judge(status, "a").Verdict; string(v.Level)+": "+v.Text != want {
			t.Errorf("got %+v, want %s", v, want)
		}
	}
}

func node(id byte, name string, uptime time.Duration, sent uint64) answer {
	g := co.GroupStats{Addr: "rsp://group"}
	g.RepairsSent = sent / 100
	return answer{Member: cli.Member{Stats: co.Stats{ID: co.ID{id}, Name: name, Uptime: uptime, Groups: []co.GroupStats{g}, Peers: []co.PeerStats{
		{ID: co.ID{99}, BytesSent: sent}, {ID: co.ID{98}, BytesSent: 7 * sent, Labels: map[string]string{cli.ToolLabel: "top"}},
	}}}}
}

func TestRates(t *testing.T) {
	var h history
	h.add([]answer{node(1, "a", time.Second, 5000)}, epoch)
	if s := h.add([]answer{node(1, "a", 3*time.Second, 7000)}, epoch); s.Nodes[0].Sent != 1000 || s.Groups[0].Repairs != 10 {
		t.Errorf("got %+v", s)
	}
	if s := h.add([]answer{node(1, "a", 4*time.Second, 300)}, epoch); s.Nodes[0].Sent != 300 {
		t.Errorf("after a redial: %+v", s.Nodes)
	}
}

func TestAPromotionsLeapIsNoCommits(t *testing.T) {
	var h history
	a, s := node(1, "standby", 1, 0), Snapshot{}
	for i, v := range []object.Version{7, 2*lineage.Stride + 67} {
		a.objects, a.listed = []object.Info{{Ref: object.Ref{Version: v}}}, epoch.Add(time.Duration(i)*time.Second)
		s = h.add([]answer{a}, epoch)
	}
	if s.Objects[0].Rate != 60 {
		t.Errorf("got %+v", s.Objects)
	}
}

func TestNodesThatFreezeAndGo(t *testing.T) {
	app, tile := node(1, "app", 1, 0), node(2, "tile", 1, 0)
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
		{0, []answer{node(3, "app", 1, 0), tile}, "Nobody waits"},
		{mourning, []answer{tile}, "Nobody waits"},
		{0, nil, "No node answers"},
	} {
		now = now.Add(step.after)
		if v := h.add(step.answers, now).Verdict; !strings.HasPrefix(v.Text, step.want) {
			t.Errorf("got %q, want %q", v.Text, step.want)
		}
	}
}

func TestAnyAnswerFitsAnyScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name") + "\x1b[2J\n壁"
		a := node(1, name, time.Duration(rapid.Int64().Draw(t, "uptime")), rapid.Uint64().Draw(t, "sent"))
		status := turning(rapid.Int().Draw(t, "period"), rapid.SliceOfN(rapid.Int(), 0, 30).Draw(t, "late")...)
		status.Ref.Name = name
		a.barriers, a.objects = []barrier.Status{status}, []object.Info{{Ref: status.Ref}}
		s := new(history).add([]answer{a}, epoch)
		if _, err := json.Marshal(s); err != nil {
			t.Fatal(err)
		}
		columns, height := rapid.IntRange(1, 120).Draw(t, "columns"), rapid.IntRange(1, 50).Draw(t, "height")
		lines := layOut(s, columns, height)
		for _, l := range lines {
			if len(lines) > height || cellsOf(l.text) > columns || strings.ContainsFunc(l.text, unicode.IsControl) {
				t.Fatalf("%q is one of %d lines", l.text, len(lines))
			}
		}
	})
}

func TestSmallScreenKeepsTheSlowMember(t *testing.T) {
	a := node(1, "app", 1, 0)
	a.barriers = []barrier.Status{turning(50, append(make([]int, 25), 40)...)}
	text := fmt.Sprint(layOut(new(history).add([]answer{a}, epoch), 60, 16))
	for _, want := range []string{"z       80%", "and 22 more", "MULTICAST"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestSite(t *testing.T) {
	site, err := Serve(":0")
	if err != nil || !site.Loopback {
		t.Fatalf("%+v, %v", site, err)
	}
	defer site.Close()
	site.Show(Snapshot{Verdict: verdict(Slow, "tile-2")})
	for _, c := range []struct {
		path, host, from string
		code             int
		want             string
	}{
		{"", "", "cross-site", 200, "top.js"},
		{"page/top.js", "localhost", "same-origin", 200, "/snapshot"},
		{"snapshot", "", "", 200, "tile-2"},
		{"snapshot", "", "cross-site", 403, "another site"},
		{"snapshot", "", "same-site", 403, "another site"},
		{"snapshot", "rebound.example:80", "same-origin", 403, "unknown host"},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), "GET", site.URL+c.path, nil)
		request.Host = c.host
		request.Header.Set("Sec-Fetch-Site", c.from)
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != c.code || !strings.Contains(string(body), c.want) {
			t.Errorf("%+v: got %s, %.80s", c, response.Status, body)
		}
	}
}
