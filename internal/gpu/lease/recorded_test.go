//go:build linux || darwin

package lease

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// Programs of different releases share a host's devices through these files. Never change their layout.
func TestRecordedLayout(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if DefaultDir() != "/tmp/collage-leases" {
		t.Errorf("the default directory is %s", DefaultDir())
	}
	// An earlier release holds the first 300 of the 1,200 units.
	dir := Dir(t.TempDir())
	f, err := os.Create(filepath.Join(string(dir), "15649ad1432fd569d42bc8ae.lease")) // of the key's SHA-256
	must(err)
	defer f.Close()
	_, err = f.WriteAt([]byte("\x39\x30\x00\x00old"), 2400) // the record of unit 0: process and name
	must(err)
	_, set := commands()
	must(unix.FcntlFlock(f.Fd(), set, &unix.Flock_t{Type: unix.F_WRLCK, Start: 1 << 30, Len: 300}))

	hold, err := dir.Take([]Device{{Key: "fpga:0"}}, 1, Units*3/4, Holder{0x01020304, "new"})
	must(err)
	defer hold.Release()
	shares, err := dir.Shares(Device{Key: "fpga:0"})
	must(err)
	if want := []Share{{Holder{12345, "old"}, 300}, {Holder{0x01020304, "new"}, 900}}; !slices.Equal(shares, want) {
		t.Errorf("the shares are %+v", shares)
	}
	data, err := os.ReadFile(f.Name())
	must(err)
	for at, want := range map[int]string{
		2 * 299:        "\x00\x00\x2c\x01", // the table: each unit has its lease's first
		2 * 1199:       "\x2c\x01",
		2400 + 300*128: "\x04\x03\x02\x01new\x00",
	} {
		if len(data) < at+len(want) || string(data[at:at+len(want)]) != want {
			t.Errorf("the file lacks % x at %d", want, at)
		}
	}
}
