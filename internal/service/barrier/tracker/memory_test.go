package tracker_test

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A participant leads to its peer, and so to all that was queued for a dead node.
func TestASmallerRoundLetsGoOfWhoLeft(t *testing.T) {
	tr := tracker.New(2, tracker.Config{Grace: time.Second}, deaf{})
	stays, leaves := new(tracker.Participant), new(tracker.Participant)
	tr.Enter(stays, tracker.Entry{Version: 1}, epoch)
	tr.Enter(leaves, tracker.Entry{Version: 1}, epoch)
	tr.Leave(leaves, "was lost", epoch)
	for seen := range uint64(tracker.History) {
		tr.Enter(stays, tracker.Entry{Version: 1, SeenRound: seen + 1}, epoch)
	}

	left := weak.Make(leaves)
	if runtime.GC(); left.Value() != nil {
		t.Error("the tracker still holds the participant")
	}
	if rounds := len(tr.Records()); rounds != tracker.History {
		t.Errorf("only %d rounds were released", rounds)
	}
}
