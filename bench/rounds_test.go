package main

import (
	"strings"
	"testing"
)

func TestRoundsRunFromLastEntryToLastExit(t *testing.T) {
	got, err := roundTimes([][]int64{
		{0, 11_000, 12_000, 70_000},
		{1_000, 2_000, 31_000, 91_000},
	})
	if err != nil || got["median"] != 20 || got["mean"] != 30 || got["p99"] < 59 || got["p99"] > 60 {
		t.Errorf("rounds of 10, 20 and 60 µs gave %v, %v", got, err)
	}
}

func TestLeavingEarlyIsAnError(t *testing.T) {
	_, err := roundTimes([][]int64{{0, 30, 50}, {1, 10, 20}})
	if err == nil || !strings.Contains(err.Error(), "process 1 left round 2") {
		t.Errorf("got %v", err)
	}
}
