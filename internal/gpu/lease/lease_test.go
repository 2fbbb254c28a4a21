package lease

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Any order of takes and releases leaves the files agreeing with a count, however scattered the free units are.
func TestSharesAgreeWithACount(t *testing.T) {
	d := Dir(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		var holds []*Hold
		defer func() {
			for _, h := range holds {
				h.Release()
			}
		}()
		want, free := map[string]int{}, Units
		for range 20 {
			if i := rapid.IntRange(-len(holds)-1, len(holds)-1).Draw(t, "release"); i >= 0 {
				holds[i].Release()
				free += want[strconv.Itoa(i)]
				delete(want, strconv.Itoa(i))
			} else {
				name, units := strconv.Itoa(len(holds)), rapid.IntRange(1, Units).Draw(t, "units")
				h, err := d.Take([]string{"../a"}, 1, units, Holder{Name: name})
				if err == nil && units <= free {
					holds, want[name], free = append(holds, h), units, free-units
				} else if units <= free || !errors.Is(err, ErrBusy) {
					t.Fatalf("%d of %d free units: %v", units, free, err)
				}
			}
			shares, err := d.Shares("../a")
			got := map[string]int{}
			for _, s := range shares {
				got[s.Name] += s.Units
			}
			if err != nil || !maps.Equal(got, want) {
				t.Fatalf("got %v, %v; want %v", got, err, want)
			}
		}
	})
}

func TestADroppedHoldLasts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows can't remove the directory of an open file")
	}
	d := Dir(t.TempDir())
	for _, want := range []error{nil, ErrBusy} {
		if _, err := d.Take([]string{"a"}, 1, Units, Holder{}); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		runtime.GC()
		runtime.GC()
	}
}

func TestTheLocksOutrankTheFilesText(t *testing.T) {
	d := Dir(t.TempDir())
	h, err := d.Take([]string{"a"}, 1, 700, Holder{Name: "me"})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Release()
	if err := os.WriteFile(d.Path("a"), []byte("\xff\xff\xff"), 0o666); err != nil {
		t.Fatal(err)
	}
	shares, err := d.Shares("a")
	held := 0
	for _, s := range shares {
		held += s.Units
	}
	if _, busy := d.Take([]string{"a"}, 1, 501, Holder{}); err != nil || held != 700 || !errors.Is(busy, ErrBusy) {
		t.Errorf("got %v, %v, %v", shares, err, busy)
	}
}
