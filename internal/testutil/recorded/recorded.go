// Package recorded compares what users may rely on with a record of it that only ever grows.
package recorded

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

// Check fails if a line of the file is not among the present ones, which is a break, or if a present
// one is not recorded. With CO_TEST_RECORD=1 it adds those. It never takes a line out.
func Check(t testing.TB, file string, present []string) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	record := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range missing(record, present) {
		t.Errorf("this breaks programs that rely on it, as it is gone or changed:\n\t%s", line)
	}
	added := missing(present, record)
	if len(added) == 0 {
		return
	}
	if os.Getenv("CO_TEST_RECORD") == "" {
		t.Errorf("these are new. To promise them for good, run again with CO_TEST_RECORD=1:\n\t%s", strings.Join(added, "\n\t"))
		return
	}
	record = slices.Compact(slices.Sorted(slices.Values(append(record, added...))))
	if err := os.WriteFile(file, []byte(strings.Join(record, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func missing(lines, from []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(from, line) })
}
