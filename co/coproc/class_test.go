package coproc

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
)

func reportWith(devices ...Device) Report { return Report{CPUs: 4, CPUFLOPS: 1e9, Devices: devices} }

func TestCUDAClassRejectsInOrder(t *testing.T) {
	class := CUDAClass("11.8", 1<<30)
	// The device starts with every fault, and loses one at each step.
	d := Device{Kind: OpenCL, Capability: 99, Driver: "11.7.9", TotalMemory: 1<<30 - 1, FreeMemory: 1, PeakFLOPS: 100e9}
	for _, step := range []struct {
		reason error
		mend   func()
	}{
		{ErrNoDevice, func() { d.Kind = CUDA }},
		{ErrCapability, func() { d.Capability = 100 }},
		{ErrDriver, func() { d.Driver = "" }},
		{ErrMemory, func() { d.TotalMemory++ }},
		{ErrMemory, func() { d.FreeMemory = 1 << 30 }},
	} {
		wantError(t, errorOf(class.Plan(reportWith(d))), step.reason)
		step.mend()
	}
	if u, err := class.Plan(reportWith(d)); err != nil || u.GPUs != 1 || u.AvgCPUs != 0.5 || u.MaxCPUs != 0.5 || u.FLOPS != 100e9 {
		t.Errorf("got %+v, %v", u, err)
	}
}

func TestDriverVersionsCompareAsNumbers(t *testing.T) {
	for has, passes := range map[string]bool{"12.4": true, "12.10": true, "12.4.0": true, "100": true, "": true, "beta": true, "0": true, "12.3.9": false, "9.9": false, "12": false} {
		d := card()
		d.Driver = has
		if _, err := CUDAClass("12.4.0", 0).Plan(reportWith(d)); (err == nil) != passes {
			t.Errorf("driver %q: %v", has, err)
		}
	}
}

func TestSpecs(t *testing.T) {
	a, b, c := card(), card(), card()
	a.Key, b.Key, c.Key = "a", "b", "c"
	b.PeakFLOPS, c.PeakFLOPS, c.Capability = 300e9, 900e9, 900
	r := reportWith(a, b, c)
	u := must(Spec{Name: "two", MaxCapability: 809, GPUs: 2, CPUShare: 0.01}.Class().Plan(r))
	if u.FLOPS != 400e9 || u.AvgCPUs != 4 || !reflect.DeepEqual(u.Request(), Request{Count: 2, Share: 1, Keys: []string{"b", "a"}}) {
		t.Errorf("got %+v", u)
	}
	u = must(Spec{Name: "half", GPUs: 0.5}.Class().Plan(r))
	if u.FLOPS != 450e9 || u.Request().Count != 1 || u.Request().Share != 0.5 {
		t.Errorf("got %+v", u)
	}
	for reason, s := range map[error]Spec{ErrNoDevice: {GPUs: 4}, ErrCapability: {MinCapability: 900, GPUs: 2}, ErrTooSlow: {MinFLOPS: 1e12}} {
		s.Name = "x"
		wantError(t, errorOf(s.Class().Plan(r)), reason)
	}
	for _, s := range []Spec{{GPUs: 1.5}, {GPUs: math.NaN()}, {MinDriver: "v1"}, {MinMemory: -1}, {MinCapability: 2, MaxCapability: 1}, {Kind: HostMemory}} {
		s.Name = "bad"
		if _, err := s.Class().Plan(r); err == nil || !strings.Contains(err.Error(), `class "bad"`) {
			t.Errorf("%+v gave %v", s, err)
		}
	}
}

func TestJudgeTakesTheMostFLOPS(t *testing.T) {
	errSmall := errors.New("needs 8 CPUs")
	app := App{
		Versions: []Version{{"plain", ""}, {"fast", "cuda"}, {"twin", "cuda"}, {"wide", "threads"}, {"odd", "nope"}, {"empty", "nil"}},
		Classes: []Class{{Name: "nil"}, {"threads", func(r Report) (Usage, error) {
			if r.CPUs < 8 {
				return Usage{}, errSmall
			}
			return Usage{FLOPS: float64(r.CPUs) * r.CPUFLOPS}, nil
		}}},
	}
	r := reportWith(card())
	v := app.Judge(r)
	if v.Best.Name != "fast" || len(v.Rejected) != 3 {
		t.Fatalf("got %+v", v)
	}
	wantError(t, v.Rejected[0].Reason, errSmall)
	wantError(t, v.Rejected[1].Reason, ErrUnknownClass)
	if r.CPUs = 128; app.Judge(r).Best.Name != "wide" {
		t.Errorf("128 CPUs lost to %v", app.Judge(r).Best)
	}
}
