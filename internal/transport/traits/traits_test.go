package traits_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/traits"
)

// This program imports neither rdma nor multicast.
func TestDeclarationIsEnoughToParse(t *testing.T) {
	ranks := map[int]string{}
	for name, declared := range traits.All() {
		d, err := connection.Parse(declared.Example)
		if err != nil || d.Transport != name || (d.Path != "") != declared.ByPath {
			t.Errorf("%s: the example gives %#v, %v", name, d, err)
		}
		base, _, _ := strings.Cut(declared.Example, "?")
		for _, alias := range declared.Aliases {
			if d, err := connection.Parse(alias + strings.TrimPrefix(base, name)); err != nil || d.Transport != name {
				t.Errorf("%s gives %#v, %v", alias, d, err)
			}
		}
		for option, o := range declared.Options {
			for value, good := range map[int64]bool{o.Min - 1: false, o.Min: true, o.Max: true, o.Max + 1: false} {
				if _, err := connection.Parse(fmt.Sprintf("%s?%s=%d", base, option, value)); (err == nil) != good {
					t.Errorf("%s with %s=%d: %v", name, option, value, err)
				}
			}
		}
		if other, taken := ranks[declared.Rank]; declared.Group != (declared.Rank == 0) || taken && !declared.Group {
			t.Errorf("%s has rank %d (as has %q): each transport but a group needs its own", name, declared.Rank, other)
		}
		ranks[declared.Rank] = name
	}
}

func TestMissingTransportNamesItsImport(t *testing.T) {
	_, err := connection.Listen(t.Context(), "rdma://127.0.0.1:0", connection.Config{})
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), `import _ "github.com/collage/collage/rdma"`) {
		t.Error(err)
	}
}
