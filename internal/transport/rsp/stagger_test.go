package rsp

import (
	"testing"
	"time"
)

// Each datagram reaches all readers at the same instant, so only they can spread their answers.
func TestALargeGroupStaggersItsAcknowledgements(t *testing.T) {
	const readers = 32
	w := newWorld(t, 1, weather{rate: 125e6}, Config{Window: 256 << 10})
	nodes := w.gather(1 + readers)
	w.run(100 * ms)
	nodes[5].throttle(3000)
	at, most := map[time.Duration]int{}, 0
	w.tap = func(_ *node, h header, _ []byte) bool {
		if h.kind == kindReport {
			at[w.now]++
			most = max(most, at[w.now])
		}
		return true
	}
	nodes[0].write(500_000)
	w.deliver(time.Second)
	if len(at) < readers || most > readers/8 {
		w.fail("reports went at %d instants, and %d at one", len(at), most)
	}
}
