package recorded

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestARecordOnlyGrows(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record")
	for _, step := range []struct{ record, present, complaint, after string }{
		{"1", "b a", "", "a\nb\n"},
		{"", "a b", "", "a\nb\n"},
		{"", "a b c", "are new", "a\nb\n"},
		{"", "a", "breaks", "a\nb\n"},
		{"1", "a c", "breaks", "a\nb\nc\n"},
	} {
		t.Setenv("CO_TEST_RECORD", step.record)
		c := &complaints{TB: t}
		Check(c, file, strings.Fields(step.present))
		after, err := os.ReadFile(file)
		if err != nil || string(after) != step.after || !strings.Contains(c.text, step.complaint) || step.complaint == "" && c.text != "" {
			t.Errorf("%+v: complained %q, and left %q, %v", step, c.text, after, err)
		}
	}
}
