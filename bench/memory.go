package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/collage/collage/bench/internal/harness"
)

// liveMemory is the heap and stacks in use. Unlike the resident size, it holds no garbage and no
// fixed cost of the runtime, which would hide the growth of a small run.
func liveMemory() float64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

// sendGrowth reports, when the parent asks, the megabytes that have come into use since base.
func sendGrowth(parent *harness.Parent, base float64) error {
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	return parent.Send((liveMemory() - base) / 1e6)
}

// peakMemory is the most bytes that this process has had resident.
func peakMemory() (float64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(status))
	var kilobytes float64
	if _, err := fmt.Sscan(fields[slices.Index(fields, "VmHWM:")+1], &kilobytes); err != nil {
		return 0, fmt.Errorf("read VmHWM: %w", err)
	}
	return kilobytes * 1024, nil
}
