// Package metrics writes Prometheus's text format.
package metrics

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A Metric is one number of each T. It is a counter if its name ends in _total.
type Metric[T any] struct {
	name, help string
	value      func(T) float64
}

// New leaves "collage_" to be put before the name.
func New[T any](name, help string, value func(T) float64) Metric[T] {
	return Metric[T]{name, help, value}
}

// Write takes the series by their Labels, so that none can be written twice.
func Write[T any](b *strings.Builder, series map[string]T, metrics ...Metric[T]) {
	if len(series) == 0 {
		return
	}
	order := slices.Sorted(maps.Keys(series))
	for _, m := range metrics {
		kind := "gauge"
		if strings.HasSuffix(m.name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(b, "# HELP collage_%s %s\n# TYPE collage_%[1]s %[3]s\n", m.name, m.help, kind)
		for _, labels := range order {
			fmt.Fprintf(b, "collage_%s%s %s\n", m.name, labels, strconv.FormatFloat(m.value(series[labels]), 'f', -1, 64))
		}
	}
}

// WriteValues is Write for one metric.
func WriteValues(b *strings.Builder, name, help string, series map[string]float64) {
	Write(b, series, New(name, help, func(v float64) float64 { return v }))
}

// The format has these three escapes and no others, and must be UTF-8.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Labels takes names and values in turn.
func Labels(pairs ...string) string {
	var labels []string
	for pair := range slices.Chunk(pairs, 2) {
		labels = append(labels, pair[0]+`="`+escapes.Replace(strings.ToValidUTF8(pair[1], "\uFFFD"))+`"`)
	}
	return "{" + strings.Join(labels, ",") + "}"
}

// Serve answers a scrape.
func Serve(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, text) // an error means that the scraper has gone
}
