package poll

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/collage/collage/internal/testutil/waittest"
)

// The waiter has lost its core between reading the clock and lingering, and the alarm has rung meanwhile.
func TestLingeringEndsThoughItsWaiterHasAnOldTime(t *testing.T) {
	t.Setenv("CO_PORTABLE", "0")
	e, err := newEpoll()
	if err != nil {
		t.Fatal(err)
	}
	defer e.close()
	for range 20 {
		then := Now()
		e.linger(then)
		e.mute()
		waittest.Eventually(t, "the alarm rang", func() bool {
			var left unix.ItimerSpec
			return unix.TimerfdGettime(e.muting.alarm, &left) == nil && left.Value.Nano() == 0
		})
		e.linger(then)
		waittest.Eventually(t, "the pump took over", func() bool { return !e.muting.lingering.Load() })
	}
}
