package rsp

import (
	"math"
	"testing"
	"time"
)

// A reader's count of datagrams has 32 bits, and the writer takes its rate from it.
func TestTheRateSurvivesAWrapOfTheReadersCount(t *testing.T) {
	transfer := func(count uint32) time.Duration {
		w := newWorld(t, 1, weather{rate: 25e6, loss: 0.01}, Config{})
		nodes := w.gather(3)
		for _, reader := range nodes[1:] {
			reader.latest[nodes[0]].p.history.count = count
		}
		nodes[0].write(4e6)
		return w.deliver(time.Minute)
	}
	usual := transfer(0)
	for before := uint32(100); before < 2500; before += 300 {
		if took := transfer(math.MaxUint32 - before); took != usual {
			t.Errorf("with a wrap after %d datagrams it took %v, and without one %v", before, took, usual)
		}
	}
}
