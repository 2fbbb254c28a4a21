package harness

import (
	"errors"
	"fmt"
	"html"
	"math"
	"strings"
)

// A bar is one figure as a speed: how many times as fast as its peer ours is.
type bar struct {
	label string
	speed float64
}

// bars has the figures whose target is a ratio to a peer, which tells whether more is better.
func (r report) bars() (bars []bar) {
	for _, row := range r.Rows {
		for _, v := range row.Figures {
			if v.Ratio == nil || *v.Ratio == 0 || v.Outcome != "met" && v.Outcome != "missed" {
				continue
			}
			b := bar{fmt.Sprintf("%s %s, beside %s", row.Row, v.Name, v.Peer.Side), *v.Ratio}
			if v.AtMost != 0 {
				b.speed = 1 / *v.Ratio
			}
			bars = append(bars, b)
		}
	}
	return bars
}

// chart draws the bars as SVG, on a logarithmic axis from the peer's speed.
func (r report) chart() ([]byte, error) {
	const (
		width, left, right = 820, 290, 770
		top, line          = 76, 21
	)
	bars := r.bars()
	if len(bars) == 0 {
		return nil, errors.New("nothing to chart: no row ran beside a peer with a target")
	}
	low, high := -1.0, 1.0
	for _, b := range bars {
		low = min(low, math.Floor(math.Log2(b.speed)))
		high = max(high, math.Ceil(math.Log2(b.speed)))
	}
	x := func(speed float64) float64 { return left + (right-left)*(math.Log2(speed)-low)/(high-low) }
	bottom := top + line*len(bars)

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	text := func(x float64, y int, anchor, s string) {
		add(`<text x="%.1f" y="%d" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(s))
	}
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">`,
		width, bottom+34)
	add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	add(`<text x="12" y="24" font-size="16" font-weight="bold">How many times as fast as the peer</text>`)
	text(12, 44, "start", "Blue is faster than the peer, and orange is slower.")
	text(12, 61, "start", fmt.Sprintf("%s; medians of %d runs", r.Machine, r.Runs))
	for power := low; power <= high; power++ {
		at := x(math.Exp2(power))
		add(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, at, top, bottom)
		text(at, bottom+18, "middle", fmt.Sprintf("%g×", math.Exp2(power)))
	}
	for i, b := range bars {
		y, colour := top+i*line, "#d9822b"
		if b.speed >= 1 {
			colour = "#5b9bd5"
		}
		text(left-10, y+15, "end", b.label)
		add(`<rect x="%.1f" y="%d" width="%.1f" height="13" fill="%s"/>`, min(x(1), x(b.speed)), y+4, math.Abs(x(b.speed)-x(1)), colour)
		text(max(x(1), x(b.speed))+6, y+15, "start", fmt.Sprintf("%.2f×", b.speed))
	}
	add(`</svg>`)
	return []byte(svg.String()), nil
}
