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
				h, err := d.Take([]Device{{Key: "../a"}}, 1, units, Holder{Name: name})
				if err == nil && units <= free {
					holds, want[name], free = append(holds, h), units, free-units
				} else if units <= free || !errors.Is(err, ErrBusy) {
					t.Fatalf("%d of %d free units: %v", units, free, err)
				}
			}
			shares, err := d.Shares(Device{Key: "../a"})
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
		if _, err := d.Take([]Device{{Key: "a"}}, 1, Units, Holder{}); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		runtime.GC()
		runtime.GC()
	}
}

func TestTheLocksOutrankTheFilesText(t *testing.T) {
	d := Dir(t.TempDir())
	h, err := d.Take([]Device{{Key: "a"}}, 1, 700, Holder{Name: "me"})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Release()
	if err := os.WriteFile(d.Path("a"), []byte("\xff\xff\xff"), 0o666); err != nil {
		t.Fatal(err)
	}
	shares, err := d.Shares(Device{Key: "a"})
	held := 0
	for _, s := range shares {
		held += s.Units
	}
	if _, busy := d.Take([]Device{{Key: "a"}}, 1, 501, Holder{}); err != nil || held != 700 || !errors.Is(busy, ErrBusy) {
		t.Errorf("got %v, %v, %v", shares, err, busy)
	}
}

// Each of two processes sees one card, which the first release would both call "first".
func TestFormerKeyExcludesTheFirstReleaseAlone(t *testing.T) {
	d := Dir(t.TempDir())
	a, b, old := Device{"a", []string{"first"}}, Device{"b", []string{"first"}}, Device{Key: "first"}
	take := func(device Device, units int, want error) *Hold {
		t.Helper()
		h, err := d.Take([]Device{device}, 1, units, Holder{Name: device.Key})
		if !errors.Is(err, want) {
			t.Fatalf("%d units of %q: got %v, want %v", units, device.Key, err, want)
		}
		return h
	}
	holdA, holdB := take(a, Units, nil), take(b, Units, nil)
	take(a, 1, ErrBusy)
	take(old, 1, ErrBusy)
	holdA.Release()
	holdB.Release()

	defer take(old, Units/2, nil).Release()
	take(a, Units, ErrBusy)
	defer take(a, Units/2, nil).Release()
	if shares, err := d.Shares(a); err != nil || len(shares) != 2 || shares[0].Name != "a" || shares[1].Name != "first" {
		t.Errorf("the shares are %v, %v", shares, err)
	}
}
