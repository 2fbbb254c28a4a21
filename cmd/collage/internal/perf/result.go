package perf

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// What a Result measures.
const (
	Latency    = "latency"
	Throughput = "throughput"
)

// maxSamples bounds the memory of a long latency test. Beyond it, a uniform sample is kept.
const maxSamples = 1 << 20

// A Result is one measurement. Sizes are those of the payload, as one server receives it.
type Result struct {
	Test           string      `json:"test"`
	Measure        string      `json:"measure"`
	Transport      string      `json:"transport"`
	Servers        []string    `json:"servers"`
	Size           int         `json:"size"`
	Count          uint64      `json:"count"`
	Seconds        float64     `json:"seconds"`
	PerSecond      float64     `json:"per_second"`
	BytesPerSecond float64     `json:"bytes_per_second,omitzero"`
	RoundTrip      *RoundTrips `json:"round_trip,omitzero"`
}

// RoundTrips sums up a latency test.
type RoundTrips struct {
	Median time.Duration `json:"median_ns"`
	P99    time.Duration `json:"p99_ns"`
	Max    time.Duration `json:"max_ns"`
}

func (r *Result) finish(count uint64, elapsed time.Duration) {
	r.Count, r.Seconds = count, elapsed.Seconds()
	if r.PerSecond = float64(count) / r.Seconds; r.Measure == Throughput {
		r.BytesPerSecond = r.PerSecond * float64(r.Size)
	}
}

func transports(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "+")
}

// pingPong times round trips, numbered from 1. The first also sets things up, and does not count.
func (c *client) pingPong(ctx context.Context, r *Result, trip func(number uint64) error) error {
	if err := trip(1); err != nil {
		return err
	}
	var (
		samples []time.Duration
		longest time.Duration
		count   uint64
	)
	start := time.Now()
	for time.Since(start) < c.Duration || count == 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		count++
		before := time.Now()
		if err := trip(count + 1); err != nil {
			return err
		}
		took := time.Since(before)
		if longest = max(longest, took); count <= maxSamples {
			samples = append(samples, took)
		} else if i := rand.Uint64N(count); i < maxSamples {
			samples[i] = took
		}
		c.steps.Add(1)
	}
	r.finish(count, time.Since(start))
	slices.Sort(samples)
	r.RoundTrip = &RoundTrips{samples[len(samples)/2], samples[len(samples)*99/100], longest}
	return nil
}

// A throughput test keeps so many batches in flight, each of at most these bytes and messages.
// That fills a link, and leaves little to wait for at the end.
const (
	batches       = 4
	batchBytes    = 4 << 20
	batchMessages = 1024
)

// flood sends without waiting for each message. Its clock stops when the last is confirmed.
func (c *client) flood(ctx context.Context, r *Result, send func(number uint64, ack bool) error, await func(number uint64) error) error {
	batch := uint64(min(max(batchBytes/r.Size, 1), batchMessages))
	ahead := min(batches, max(2, MaxSize/r.Size))
	var unconfirmed []uint64
	var number uint64
	start := time.Now()
	for last := false; !last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		number++
		last = time.Since(start) >= c.Duration
		ack := last || number%batch == 0
		if err := send(number, ack); err != nil {
			return err
		}
		if c.steps.Add(1); ack {
			unconfirmed = append(unconfirmed, number)
		}
		for ; len(unconfirmed) >= ahead || last && len(unconfirmed) > 0; unconfirmed = unconfirmed[1:] {
			if err := await(unconfirmed[0]); err != nil {
				return err
			}
		}
	}
	r.finish(number, time.Since(start))
	return nil
}
