package compress

import (
	"math"
	"testing"
	"time"
)

const mb = 1 << 20

// A world is a link, a compressor and a kind of data, around a policy.
type world struct {
	policy
	link, compressor float64 // bytes a second
	shrinksTo        float64
	late             int // blocks that are under way before the first is reported

	underWay []Pace
}

// A tally is in shares of the bytes that were sent.
type tally struct{ compressed, wire float64 }

func seconds(bytes int, rate float64) time.Duration {
	return time.Duration(float64(bytes) / rate * float64(time.Second))
}

func (w *world) send(messages, size int) tally {
	var compressed, wire int
	for range messages {
		for left := size; left > 0; {
			act, n := w.next(left)
			out := n
			if act != plain {
				compressed += n
				if packed := int(float64(n) * w.shrinksTo); w.compressed(n, packed, seconds(n, w.compressor)) {
					out = packed
				}
			}
			if act == sample {
				continue
			}
			w.sent(n, out)
			left, wire = left-n, wire+out
			if out >= minTimed {
				w.underWay = append(w.underWay, Pace{int64(out), seconds(out, w.link)})
			}
			for ; len(w.underWay) > w.late; w.underWay = w.underWay[1:] {
				w.paced(w.underWay[0])
			}
		}
	}
	all := float64(messages * size)
	return tally{float64(compressed) / all, float64(wire) / all}
}

func TestTheFirstMessageOverASlowLinkIsCompressed(t *testing.T) {
	for _, size := range []int{40 << 10, mb, 100 * mb} {
		w := world{link: 125e6, compressor: 600e6, shrinksTo: 0.3, late: 8}
		if got := w.send(1, size); got.wire > 0.31 {
			t.Errorf("%d bytes: %+v", size, got)
		}
	}
}

func TestOnlySamplesAreCompressedWhereItCannotPay(t *testing.T) {
	for name, w := range map[string]world{
		"random data":           {link: 125e6, compressor: 5e9, shrinksTo: 1.001},
		"a small saving":        {link: 125e6, compressor: 5e9, shrinksTo: 0.95},
		"a fast link":           {link: 1250e6, compressor: 600e6, shrinksTo: 0.3, late: 8},
		"blocks too small":      {link: 5e9, compressor: 2e9, shrinksTo: 0.001},
		"a link nearly as fast": {link: 500e6, compressor: 600e6, shrinksTo: 0.5},
	} {
		for _, size := range []int{40 << 10, 10 * mb} {
			w := w
			w.send(400*mb/size, size)
			if got := w.send(400*mb/size, size); got.wire != 1 || got.compressed > 0.03 {
				t.Errorf("%s, in messages of %d bytes: %+v", name, size, got)
			}
		}
	}
}

func TestThePolicyFollowsTheLinkAndTheData(t *testing.T) {
	w := world{compressor: 600e6, late: 2}
	for i, step := range []struct{ link, shrinksTo, wire float64 }{
		{10e6, 0.3, 0.3}, {3e9, 0.3, 1}, {100e6, 0.3, 0.3}, {100e6, 1, 1}, {100e6, 0.5, 0.5}, {3e9, 0.5, 1},
	} {
		w.link, w.shrinksTo = step.link, step.shrinksTo
		w.send(1, 48*mb)
		if got := w.send(1, 48*mb); math.Abs(got.wire-step.wire) > 0.01 {
			t.Errorf("step %d, %+v: %+v", i, step, got)
		}
	}
}

func TestAnAbsurdReportIsForgotten(t *testing.T) {
	for _, lie := range []Pace{{}, {-1, 1}, {1, -1}, {math.MaxInt64, 0}, {1, math.MaxInt64}, {math.MaxInt64, math.MaxInt64}} {
		w := world{link: 100e6, compressor: 600e6, shrinksTo: 0.3}
		w.paced(lie)
		if w.send(1, 100*mb); !(math.Abs(w.rate()/w.link-1) < 0.01) {
			t.Errorf("after %+v the rate is %v", lie, w.rate())
		}
	}
}
