// Package chaos_test runs a wall of real processes under seeded faults, and checks their logs.
// doc/internals/chaos.md describes the method.
package chaos_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type kind string

// What a worker logs.
const (
	begin    kind = "begin"    // of call number N, named What, which has Limit
	end      kind = "end"      // of call number N; Text is its error
	offer    kind = "offer"    // before a commit, since the master may die in it: Version will have Sum or Height
	holds    kind = "holds"    // the value is at Version with Sum; a barrier's mapping number N is at Version
	round    kind = "round"    // number N of Version, which Entered left at Released
	traffic  kind = "traffic"  // N bytes have come through the group; Text is the address of a peer
	remap    kind = "remap"    // the master of What was lost
	leads    kind = "leads"    // it was elected, with Epoch
	promoted kind = "promoted" // and had a standby's scene to go on with
	surprise kind = "surprise" // an error that the manual does not list for the call
	warning  kind = "warning"  // the library's log, for whoever reads a failure
)

// What the driver logs.
const (
	started kind = "started"
	killed  kind = "killed" // just before the signal
	exited  kind = "exited" // with code N, or -1 by a signal; Text is its output
	frozen  kind = "frozen" // just before the signal
	thawed  kind = "thawed" // just after it
	struck  kind = "struck" // a fault of kind What begins, and will last for Limit
	healed  kind = "healed" // it ends, having dropped N packets
	calm    kind = "calm"   // a burst's last fault has ended
)

// What the application shares.
const (
	scene   = "scene"
	strict  = "strict"
	elastic = "elastic"
)

// An event is one line of a log. Times are by the kernel's monotonic clock, which all processes share.
type event struct {
	At       time.Duration
	Proc     string // one life of a process, such as tile2.7
	Kind     kind
	What     string        `json:",omitempty"`
	Master   string        `json:",omitempty"` // the id of the object or barrier, new with each application
	Version  uint64        `json:",omitempty"`
	Epoch    uint64        `json:",omitempty"`
	N        int64         `json:",omitempty"`
	Sum      uint32        `json:",omitempty"`
	Height   int           `json:",omitempty"`
	Entered  int           `json:",omitempty"`
	Entries  []entry       `json:",omitempty"`
	Released time.Duration `json:",omitempty"`
	Stamp    int64         `json:",omitempty"` // the round's own time, which tells it from another tracker's
	Limit    time.Duration `json:",omitempty"`
	Text     string        `json:",omitempty"`
}

// An entry is what a participant brings to a strict round: a witness apart from the tracker's own count.
type entry struct {
	Proc    string
	Version uint64
}

func isTile(proc string) bool { return strings.HasPrefix(proc, "tile") }

func (e event) String() string {
	line, _ := json.Marshal(e)
	return string(line)
}

// A logReader follows the logs in a directory, one for each process.
type logReader struct {
	dir    string
	read   map[string]int64
	events []event // by time
}

// update takes in the whole lines that are new. A killed process may leave half of one.
func (r *logReader) update() error {
	files, err := filepath.Glob(filepath.Join(r.dir, "*.log"))
	if err != nil {
		return err
	}
	if r.read == nil {
		r.read = map[string]int64{}
	}
	var news []event
	for _, file := range files {
		text, err := readFrom(file, r.read[file])
		if err != nil {
			return err
		}
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			var e event
			if err := json.Unmarshal(line, &e); err != nil {
				return fmt.Errorf("%s at byte %d: %w", file, r.read[file], err)
			}
			news, r.read[file] = append(news, e), r.read[file]+int64(len(line))
		}
	}
	if len(news) > 0 {
		byTime := func(a, b event) int { return cmp.Compare(a.At, b.At) }
		unsorted, _ := slices.BinarySearchFunc(r.events, slices.MinFunc(news, byTime), byTime)
		r.events = append(r.events, news...)
		slices.SortStableFunc(r.events[unsorted:], byTime)
	}
	return nil
}

func readFrom(file string, offset int64) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var text bytes.Buffer
	if _, err = f.Seek(offset, 0); err == nil {
		_, err = text.ReadFrom(f)
	}
	return text.Bytes(), err
}
