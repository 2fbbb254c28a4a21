package flagtext

import (
	"slices"
	"testing"
)

func TestSplitInterfaces(t *testing.T) {
	for text, want := range map[string][]string{"": nil, " lo, Ethernet 2": {"lo", "Ethernet 2"}, "lo,": {"lo", ""}} {
		if got := SplitInterfaces(text); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
