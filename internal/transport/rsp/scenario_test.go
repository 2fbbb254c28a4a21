package rsp

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// bothSeals runs a test with a checksum and with a key.
func bothSeals(t *testing.T, test func(t *testing.T, key []byte)) {
	t.Run("checksum", func(t *testing.T) { test(t, nil) })
	t.Run("key", func(t *testing.T) { test(t, testKey) })
}

func TestMegabyteMessagesArriveWholeUnderLoss(t *testing.T) {
	for _, c := range []struct{ loss, share float64 }{{0, 0.85}, {0.01, 0.8}, {0.05, 0.6}, {0.2, 0.25}} {
		t.Run(fmt.Sprint(c.loss), func(t *testing.T) {
			w := newWorld(t, 1, weather{loss: c.loss, rate: 25e6}, Config{})
			w.gather(5)[0].write(slices.Repeat([]int{1e6}, 12)...)
			if got := 12e6 / w.deliver(time.Minute).Seconds(); got < c.share*w.rate {
				w.fail("%.1f MB/s is under %v of the link", got/1e6, c.share)
			}
		})
	}
}

func TestRateFindsTheBottleneck(t *testing.T) {
	for _, link := range []weather{
		{rate: 12.5e6}, {rate: 125e6}, {rate: 12.5e6, queue: ms}, {rate: 125e6, queue: ms / 2}, {rate: 125e6, delay: 2 * ms},
	} {
		t.Run(fmt.Sprint(link.rate, link.queue, link.delay), func(t *testing.T) {
			w := newWorld(t, 1, link, Config{})
			size := link.rate / 2
			w.gather(3)[0].write(int(size))
			got := size / w.deliver(time.Minute).Seconds()
			if got < 0.6*w.rate || w.overflow > w.sent[kindData]/3 {
				w.fail("%.1f MB/s, and %d of %d datagrams overflowed", got/1e6, w.overflow, w.sent[kindData])
			}
		})
	}
}

func TestBandwidthCapsTheRate(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{Bandwidth: 2e6})
	w.gather(3)[0].write(2e6)
	if took := w.deliver(time.Minute); took < time.Second || took > 1100*ms {
		w.fail("a second's worth took %v", took)
	}
}

func TestLostLastDatagramIsFoundSoon(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{})
	writer := w.gather(9)[0]
	w.run(time.Second)
	lost := 0
	w.tap = func(_ *node, h header, _ []byte) bool {
		if h.kind == kindData && lost == 0 {
			lost++
			return false
		}
		return true
	}
	writer.write(200)
	if took := w.deliver(time.Second); took > 2*ms || lost != 1 || writer.m.stats.RepairsSent != 1 {
		w.fail("the frame took %v and %d repairs", took, writer.m.stats.RepairsSent)
	}
}

func TestKilledReaderIsEvictedByName(t *testing.T) {
	bothSeals(t, func(t *testing.T, key []byte) {
		w := newWorld(t, 1, weather{rate: 125e6, loss: 0.01}, Config{Key: key, Patience: 500 * ms})
		nodes := w.gather(4)
		nodes[0].write(10e6)
		w.after(20*ms, nodes[2].crash)
		if took := w.deliver(time.Minute); took > 800*ms || !slices.Equal(nodes[0].evicted, []string{"node 2"}) {
			w.fail("it took %v, and the writer evicted %q", took, nodes[0].evicted)
		}
	})
}

func TestCleanExitDelaysNobody(t *testing.T) {
	w := newWorld(t, 1, weather{rate: 125e6}, Config{})
	nodes := w.gather(4)
	nodes[0].write(10e6)
	w.after(20*ms, nodes[2].leave)
	if took := w.deliver(time.Minute); took > 100*ms {
		w.fail("80 ms of data took %v", took)
	}
	if end := nodes[1].latest[nodes[2]].end; !errors.Is(end, io.EOF) {
		w.fail("the stream of the one that left ends with %v", end)
	}
}

func TestStuckReaderIsToldAndReadsAgain(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{Window: 64 << 10, Patience: 500 * ms})
	nodes := w.gather(3)
	writer, stuck := nodes[0], nodes[1]
	stuck.stuck, stuck.suspect = true, true
	first := stuck.latest[writer]
	writer.write(1e6)
	w.deliver(time.Second)
	stuck.unstick()
	if !errors.Is(first.end, ErrEvicted) || first.at != 64<<10 || !strings.Contains(first.end.Error(), "node 0") {
		w.fail("its stream ends after %d bytes with %v", first.at, first.end)
	}
	w.run(50 * ms)
	writer.write(1000)
	w.deliver(time.Second)
	if second := stuck.latest[writer]; second.start != 1e6 {
		w.fail("its next stream starts at %d", second.start)
	}
}

func TestSlowReaderPacesTheWriter(t *testing.T) {
	w := newWorld(t, 1, weather{rate: 125e6}, Config{Window: 1 << 20, Patience: 500 * ms})
	nodes := w.gather(9)
	nodes[5].throttle(3000)
	nodes[0].write(5e6)
	w.run(time.Second)
	if s := nodes[0].m.Stats(w.now); s.Slowest != "node 5" || s.BytesSent > 3.01e6+1<<20 {
		w.fail("the writer is not paced by node 5: %+v", s)
	}
	w.deliver(time.Second)
	if reports, data := w.sent[kindReport], w.sent[kindData]; reports > data/2 || nodes[0].m.stats.RepairsSent > 0 {
		w.fail("%d reports and %d repairs for %d datagrams", reports, nodes[0].m.stats.RepairsSent, data)
	}
}

func TestSecondReaderStillPacesWhenFirstAndThirdExpire(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{Window: 64 << 10, Patience: 500 * ms})
	nodes := w.gather(4)
	nodes[2].throttle(1000)
	nodes[0].write(2e6)
	w.after(10*ms, func() { nodes[1].crash(); nodes[3].crash() })
	w.run(time.Second)
	s, read := nodes[0].m.Stats(w.now), nodes[2].latest[nodes[0]].at
	if s.Evictions != 2 || s.Slowest != "node 2" || int64(s.BytesSent) > read+64<<10 || read < 300_000 {
		w.fail("node 2 has read %d bytes: %+v", read, s)
	}
	w.deliver(3 * time.Second)
}

func TestLossWhereCountersWrap(t *testing.T) {
	bothSeals(t, func(t *testing.T, key []byte) {
		for _, edge := range []uint64{0, 1 << 31, 1 << 32, 1 << 63} {
			w := newWorld(t, edge, weather{rate: 25e6},
				Config{Key: key, Window: 256 << 10, FirstOffset: edge - 500*1424, FirstNumber: edge - 500})
			writer := w.gather(3)[0]
			w.tap = func(_ *node, h header, _ []byte) bool { return h.number-edge+30 > 60 || h.number%3 == 0 }
			writer.write(2e6)
			if took := w.deliver(time.Second); took > 120*ms || writer.m.stats.RepairsSent == 0 {
				w.fail("80 ms of data took %v and %d repairs", took, writer.m.stats.RepairsSent)
			}
		}
	})
}

func TestIdleGroupIsQuietAndFreesItsBuffers(t *testing.T) {
	w := newWorld(t, 1, weather{}, Config{})
	nodes := w.gather(4)
	nodes[0].write(3e6)
	w.deliver(time.Second)
	w.run(5 * time.Second)
	clear(w.sent[:])
	w.run(time.Minute)
	if beats := w.sent[kindStatus]; beats > 4*60 || w.sent != [len(w.sent)]int{kindStatus: beats} {
		w.fail("an idle minute took these datagrams, by kind: %v", w.sent)
	}
	if held := len(nodes[0].m.w.ring.buf) + len(nodes[1].latest[nodes[0]].ring.buf); held > 0 {
		w.fail("%d bytes are still held", held)
	}
}

func TestLargeGroupDoesNotStorm(t *testing.T) {
	members := 256
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		members = 64 // the work grows with the cube, and the detector has no goroutines to watch here
	}
	w := newWorld(t, 1, weather{rate: 125e6}, Config{})
	writer := w.gather(members)[0]
	w.run(100 * ms)
	t.Logf("joining took these datagrams, by kind: %v", w.sent)
	if greetings := w.sent[kindGreeting]; greetings > 100*members {
		w.fail("joining took %d greetings", greetings)
	}

	// All miss the same datagram, and few should say so.
	clear(w.sent[:])
	w.tap = func(_ *node, h header, _ []byte) bool { return h.kind != kindData || w.sent[kindData] != 2 }
	writer.write(5000)
	w.deliver(time.Second)
	if reports := w.sent[kindReport]; reports > members/8 || writer.m.stats.RepairsSent != 1 {
		w.fail("one loss took %d reports and %d repairs", reports, writer.m.stats.RepairsSent)
	}

	clear(w.sent[:])
	w.tap, w.loss = nil, 0.002
	writer.write(1e6)
	took := w.deliver(5 * time.Second)
	t.Logf("1 MB took %v and these datagrams, by kind: %v", took, w.sent)
	if fresh := int(1e6 / writer.m.w.payload()); w.sent[kindReport] > members*fresh/40 || w.sent[kindData] > 2*fresh {
		w.fail("%d datagrams of data took these, by kind: %v", fresh, w.sent)
	}
}

func TestFramesStayPromptUnderLoss(t *testing.T) {
	w := newWorld(t, 1, weather{loss: 0.01, rate: 125e6}, Config{})
	writer := w.gather(9)[0]
	took := make([]time.Duration, 1000)
	for i := range took {
		writer.write(300)
		took[i] = w.deliver(time.Second)
		w.run(max(0, time.Second/60-took[i]))
	}
	if slices.Sort(took); took[990] > 3*ms || writer.m.stats.RepairsSent == 0 {
		w.fail("the 99th percentile is %v, with %d repairs", took[990], writer.m.stats.RepairsSent)
	}
}

func TestManyWritersShareALossyGroup(t *testing.T) {
	w := newWorld(t, 1, weather{loss: 0.03, reorder: 0.02, duplicate: 0.01, rate: 125e6}, Config{Key: testKey})
	for _, n := range w.gather(24) {
		n.write(1, 30_000, 500)
	}
	w.run(ms)
	late := w.add()
	w.until(time.Second, func() string {
		if !late.joined {
			return "the newcomer has not joined"
		}
		return ""
	})
	for _, n := range w.nodes {
		n.write(2000)
	}
	w.deliver(time.Second)
}
