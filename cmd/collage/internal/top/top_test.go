package top

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/object"
)

// snapshotOf has a barrier whose members a, b and so on are late by these milliseconds, in rising order.
func snapshotOf(name string, period int, late ...int) health.Snapshot {
	at := func(millis int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(millis) * time.Millisecond) }
	status := barrier.Status{Ref: object.Ref{Name: name}, Height: len(late), Time: at(10 * period), History: make([]barrier.RoundInfo, 10)}
	for i, by := range late {
		status.Missing = append(status.Missing, barrier.Participant{Number: uint64(i + 1), Name: string(rune('a' + i))})
		for round := range status.History {
			info := &status.History[round]
			info.Round.Time = at(round*period + by)
			info.Arrivals = append(info.Arrivals, barrier.Arrival{Participant: uint64(i + 1), Time: info.Round.Time})
		}
	}
	b := health.JudgeBarrier(status, name, nil)
	return health.Snapshot{
		Verdict: b.Verdict, Barriers: []health.Barrier{b}, Nodes: []health.Node{{Name: name, State: "up"}},
		Objects: []health.Object{{Name: name}}, Groups: []health.Group{{Node: name}},
	}
}

func TestAnyAnswerFitsAnyScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name") + "\x1b[2J\n壁"
		s := snapshotOf(name, rapid.Int().Draw(t, "period"), rapid.SliceOfN(rapid.Int(), 0, 30).Draw(t, "late")...)
		s.Findings = slices.Repeat([]health.Verdict{{Text: name}}, rapid.IntRange(0, 20).Draw(t, "findings"))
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
	s := snapshotOf("app", 50, append(make([]int, 25), 40)...)
	s.Objects = nil
	text := fmt.Sprint(layOut(s, 60, 16))
	for _, want := range []string{"z       80%", "and 22 more", "MULTICAST"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestLongNamesKeepTheirEnds(t *testing.T) {
	long := strings.Repeat("render-wall-", 8)
	text := fmt.Sprint(layOut(health.Snapshot{Nodes: []health.Node{{Name: long + "left"}, {Name: long + "right"}}}, 60, 16))
	if !strings.Contains(text, "-left ") || !strings.Contains(text, "-right ") {
		t.Error(text)
	}
}

func TestSite(t *testing.T) {
	site, err := Serve(":0", false)
	if err != nil || !site.Loopback {
		t.Fatalf("%+v, %v", site, err)
	}
	defer site.Close()
	site.Show(health.Snapshot{Verdict: health.Verdict{Text: "tile-2"}})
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
