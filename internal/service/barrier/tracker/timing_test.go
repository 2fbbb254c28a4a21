package tracker_test

import (
	"testing"
	"time"

	"github.com/collage/collage/internal/service/barrier/tracker"
)

type deaf struct{}

func (deaf) Release(*tracker.Participant, *tracker.Round) {}
func (deaf) Refuse(*tracker.Participant, tracker.Refusal) {}

func TestLatenessFollowsTheRecentRounds(t *testing.T) {
	const grace = 2 * time.Second
	tr, now := tracker.New(2, tracker.Config{Grace: grace}, deaf{}), epoch
	var early, late tracker.Participant
	var seen uint64
	rounds := func(n int, gap time.Duration) {
		for range n {
			now = now.Add(time.Minute)
			tr.Enter(&early, tracker.Entry{Version: 1, SeenRound: seen}, now)
			now = now.Add(gap)
			tr.Enter(&late, tracker.Entry{Version: 1, SeenRound: seen}, now)
			seen++
		}
	}
	expect := func(want time.Duration) {
		t.Helper()
		if early.Late() != 0 || (late.Late()-want).Abs() > 100*time.Microsecond {
			t.Fatalf("they are %v and %v late, want 0 and %v", early.Late(), late.Late(), want)
		}
	}
	rounds(1, 10*time.Millisecond)
	rounds(1, 30*time.Millisecond)
	expect(20 * time.Millisecond)
	rounds(200, 0)
	expect(0)

	tr.Enter(&early, tracker.Entry{Version: 1, SeenRound: seen}, now)
	tr.Tick(now.Add(grace))
	expect(grace / 16)

	records := tr.Records()
	if len(records) != tracker.History {
		t.Fatalf("%d rounds are remembered", len(records))
	}
	for i, r := range records {
		if want := uint64(203 - tracker.History + 1 + i); r.Number != want {
			t.Fatalf("record %d is of round %d, want %d", i, r.Number, want)
		}
	}
}
