package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/collage/collage/internal/safetext"
)

// Safe makes a peer's text harmless to a terminal, by spelling out what is not printable.
func Safe(text string) string { return safetext.Escape(text, "") }

// Table writes aligned columns, with each cell made Safe.
func Table(out io.Writer, header []string, rows [][]any) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(header, "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Safe(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// WriteJSON writes v and a line feed, on one line unless indent is set. It also escapes the
// control characters that encoding/json lets through.
func WriteJSON(out io.Writer, v any, indent bool) error {
	var raw, safe strings.Builder
	e := json.NewEncoder(&raw)
	if e.SetEscapeHTML(false); indent {
		e.SetIndent("", "  ")
	}
	if err := e.Encode(v); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// Bytes is a size for people.
func Bytes(n float64) string {
	unit := 0
	for ; n >= 999.5 && unit < 4; unit++ {
		n /= 1000
	}
	return fmt.Sprintf("%.3g %s", n, [...]string{"B", "kB", "MB", "GB", "TB"}[unit])
}
