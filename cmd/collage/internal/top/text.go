// Package top shows a cluster's health in a terminal or a browser.
package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/health"
)

// The styles are the parameters of an SGR escape.
const (
	bold   = "1"
	red    = "1;31"
	green  = "1;32"
	yellow = "1;33"
)

const (
	maxCell   = 44 // columns; a longer name would push the figures off the screen
	sparkSize = 24
)

// A line is harmless text, and its style.
type line struct{ text, style string }

// A table has its most telling columns first. Rows with a style are the last to be left out.
type table struct {
	title  string
	header []string
	rows   []row
}

type row struct {
	cells []string
	style string
}

func (t *table) add(style string, cells ...any) {
	r := row{style: style}
	for _, cell := range cells {
		r.cells = append(r.cells, shorten(cli.Safe(fmt.Sprint(cell)), maxCell))
	}
	t.rows = append(t.rows, r)
}

func when(condition bool, style string) string {
	if condition {
		return style
	}
	return ""
}

func perSecond(bytes float64) string { return cli.Bytes(bytes) + "/s" }
func decimal(v float64) string       { return fmt.Sprintf("%.1f", v) }

func tables(s health.Snapshot) (all []table) {
	for _, b := range s.Barriers {
		t := table{
			title:  cli.Safe(fmt.Sprintf("Barrier %s on %s: height %d, round %d, %.1f rounds/s", b.Name, b.Tracker, b.Height, b.Round, b.Rate)),
			header: []string{"MEMBER", "HOLDS UP", "LATE", "STATE", "LAST ROUNDS"},
		}
		if epoch, standbys := b.Cells(); b.Tells() {
			t.title += cli.Safe(fmt.Sprintf("; epoch %s, standbys: %s", epoch, standbys))
		}
		sparks := sparks(b)
		for _, m := range b.Members {
			t.add(when(m.Blamed, red), m.Name, fmt.Sprintf("%.0f%%", 100*m.Holds), health.Millis(m.Late), m.State, sparks(m.Number))
		}
		all = append(all, t)
	}
	nodes := table{header: []string{"NODE", "STATE", "SENT", "RECEIVED", "QUEUED", "TRIP", "PEERS", "LOST", "ADDRESS"}}
	for _, n := range s.Nodes {
		if n.State != "up" {
			nodes.add(red, n.Name, n.State, "-", "-", "-", "-", "-", "-", n.Addr)
			continue
		}
		nodes.add("", n.Name, n.State, perSecond(n.Sent), perSecond(n.Received), cli.Bytes(float64(n.Queued)), health.Millis(n.Trip), n.Peers, n.Lost, n.Addr)
	}
	objects := table{header: []string{"OBJECT", "LAG", "FURTHEST", "COMMITS/S", "VERSION", "REPLICAS", "SIZE", "MASTER"}}
	if slices.ContainsFunc(s.Objects, health.Object.Tells) {
		objects.header = append(objects.header, "STANDBYS", "EPOCH")
	}
	for _, o := range s.Objects {
		epoch, standbys := o.Cells()
		objects.add(cmp.Or(when(o.Conflict, red), when(o.Lag > 2, yellow)),
			o.Name, o.Lag, cmp.Or(o.Furthest, "-"), decimal(o.Rate), o.Version, o.Replicas, cli.Bytes(float64(o.Size)), o.Master, standbys, epoch)
	}
	groups := table{header: []string{"MULTICAST", "REPAIRS/S", "ASKED/S", "SENT", "RECEIVED", "EVICTED", "SLOWEST", "GROUP"}}
	for _, g := range s.Groups {
		groups.add(when(g.Repairs+g.Asked > 0, yellow), g.Node, decimal(g.Repairs), decimal(g.Asked), perSecond(g.Sent), perSecond(g.Received), g.Evictions, cmp.Or(g.Slowest, "-"), g.Address)
	}
	return slices.DeleteFunc(append(all, nodes, objects, groups), func(t table) bool { return len(t.rows) == 0 && t.title == "" })
}

// sparks draws how late a member was in each of the last rounds, against the longest of them.
func sparks(b health.Barrier) func(member uint64) string {
	first := max(len(b.Rounds)-sparkSize, 1)
	longest := 1.0
	for i := first; i < len(b.Rounds); i++ {
		longest = max(longest, b.Rounds[i].Released-b.Rounds[i-1].Released)
	}
	bars := []rune("▁▂▃▄▅▆▇█")
	return func(member uint64) string {
		var spark []rune
		for i := first; i < len(b.Rounds); i++ {
			bar := ' '
			if at, came := b.Rounds[i].Arrivals[member]; came {
				bar = bars[int(7.99*min(max(at-b.Rounds[i].Half, 0)/longest, 1))]
			}
			spark = append(spark, bar)
		}
		return string(spark)
	}
}

// lines lays out at most limit rows, and the columns that fit whole.
func (t table) lines(columns, limit int) []line {
	rows, more := t.rows, 0
	if len(rows) > limit {
		rows = slices.Clone(rows)
		slices.SortStableFunc(rows, func(a, b row) int { return len(b.style) - len(a.style) })
		rows, more = rows[:limit-1], len(rows)-limit+1
	}
	rows = append([]row{{t.header, bold}}, rows...)
	lines := make([]line, len(rows))
	for i, used := 0, 0; i < len(t.header); i++ {
		widest := 0
		for _, r := range rows {
			widest = max(widest, cellsOf(r.cells[i]))
		}
		if i == 0 {
			widest = min(widest, max(columns/3, 12))
		} else if used+widest > columns {
			break
		}
		used += widest + 2
		for j, r := range rows {
			cell := shorten(r.cells[i], widest)
			lines[j] = line{lines[j].text + cell + strings.Repeat(" ", widest+2-cellsOf(cell)), r.style}
		}
	}
	if t.title != "" {
		lines = slices.Insert(lines, 0, line{text: t.title})
	}
	if more > 0 {
		lines = slices.Concat(lines, []line{{text: fmt.Sprintf("and %d more", more)}})
	}
	return lines
}

// layOut fits a snapshot to a screen, by shortening the longest tables.
func layOut(s health.Snapshot, columns, height int) []line {
	styles := map[health.Level]string{health.OK: green, health.Warning: yellow, health.Absent: yellow, health.Slow: red, health.Conflict: red, health.Stuck: red}
	head := []line{{cli.Safe(s.Verdict.Text), styles[s.Verdict.Level]}, {text: fmt.Sprintf("%s  nodes: %d", s.Time.Format(time.TimeOnly), len(s.Nodes))}}
	if len(s.Findings) > 1 {
		more := s.Findings[1:]
		shown := min(len(more), height/5)
		for _, f := range more[:shown] {
			head = slices.Insert(head, len(head)-1, line{cli.Safe(f.Text), styles[f.Level]})
		}
		if shown < len(more) {
			head[len(head)-1].text += fmt.Sprintf("  further findings: %d", len(more)-shown)
		}
	}
	all := tables(s)
	limit := 2
	for _, t := range all {
		limit = max(limit, min(len(t.rows), height))
	}
	for ; ; limit-- {
		lines := slices.Clone(head)
		for _, t := range all {
			lines = append(append(lines, line{}), t.lines(columns, limit)...)
		}
		if len(lines) > height && limit > 2 {
			continue
		}
		lines = lines[:min(len(lines), height)]
		for i := range lines {
			lines[i].text = clip(strings.TrimRight(lines[i].text, " "), columns)
		}
		return lines
	}
}

// Plain is a whole frame without escapes.
func Plain(s health.Snapshot) string {
	var b strings.Builder
	for _, l := range layOut(s, math.MaxInt, math.MaxInt) {
		b.WriteString(l.text + "\n")
	}
	return b.String()
}

func cellsOf(text string) (cells int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			cells += 2
		default:
			cells++
		}
	}
	return cells
}

// shorten takes out the middle, as names mostly differ at their ends.
func shorten(text string, cells int) string {
	if cellsOf(text) <= cells {
		return text
	}
	runes := []rune(text)
	tail := len(runes)
	for cellsOf(string(runes[tail-1:])) <= cells/2 {
		tail--
	}
	return clip(text, cells-cellsOf(string(runes[tail:]))) + string(runes[tail:])
}

func clip(text string, cells int) string {
	if cellsOf(text) <= cells {
		return text
	}
	for i, r := range text {
		if cells -= cellsOf(string(r)); cells < 1 {
			return text[:i] + "…"
		}
	}
	return text
}
