package coproc

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// assumedCPUFLOPS stands in for a CPU whose speed is unknown.
const assumedCPUFLOPS = 1e9

// A Class decides whether a host can run a version, and what it would use there.
// An error from Plan is a rejection, and its reason.
type Class struct {
	Name string
	Plan func(Report) (Usage, error)
}

// A Usage is what a version needs of a host, and how fast it will be.
type Usage struct {
	Kind    Kind     `json:"kind,omitempty"`
	GPUs    float64  `json:"gpus"`           // devices of that kind: whole ones, or a share of one
	Keys    []string `json:"keys,omitempty"` // if any, the devices that are good enough
	AvgCPUs float64  `json:"avg_cpus"`
	MaxCPUs float64  `json:"max_cpus"`
	FLOPS   float64  `json:"flops"`
}

// Request asks for the devices of u, or for HostMemory if it uses none.
func (u Usage) Request() Request {
	if u.GPUs == 0 {
		return Request{Kind: HostMemory}
	}
	return Request{Kind: u.Kind, Count: int(math.Ceil(u.GPUs)), Share: min(u.GPUs, 1), Keys: slices.Clone(u.Keys)}
}

// A Spec is a class as data. A bound that is zero is none.
type Spec struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"` // by default CUDA or OpenCL

	MinCapability int     `json:"min_capability"`
	MaxCapability int     `json:"max_capability"`
	MinDriver     string  `json:"min_driver"`      // dotted numbers; an unknown version passes
	MinMemory     int64   `json:"min_memory"`      // bytes in all
	MinFreeMemory int64   `json:"min_free_memory"` // where that is unknown, the total counts
	MinFLOPS      float64 `json:"min_flops"`

	GPUs     float64 `json:"gpus"`      // a whole number or a share of one; the default is 1
	CPUShare float64 `json:"cpu_share"` // the part of the work that CPUs do; the default is 0.005
}

// CUDAClass is the class "cuda" with these minimums. It rejects, in this order: no CUDA device, compute
// capability under 1.0, an older driver, and less memory, in all or free. Otherwise it uses one GPU.
// An App without a class of that name has CUDAClass("177", 256<<20).
func CUDAClass(minDriver string, minMemory int64) Class {
	return Spec{Name: "cuda", Kind: CUDA, MinCapability: 100, MinDriver: minDriver, MinMemory: minMemory, MinFreeMemory: minMemory}.Class()
}

// Check reports a Spec that makes no sense. Its Class would reject every host with the same error.
func (s Spec) Check() error {
	var fault string
	switch {
	case s.Name == "":
		fault = "it has no name"
	case s.Kind == HostMemory:
		fault = "host memory is no coprocessor; a version without a class runs there"
	case s.MinDriver != "" && dotted(s.MinDriver) == nil:
		fault = fmt.Sprintf("the driver version %q is not dotted numbers, such as 570.86", s.MinDriver)
	case s.MinCapability < 0 || s.MaxCapability < 0 || s.MinMemory < 0 || s.MinFreeMemory < 0 || !finite(s.MinFLOPS) || !finite(s.CPUShare):
		fault = "a figure is negative or no number"
	case s.MaxCapability != 0 && s.MaxCapability < s.MinCapability:
		fault = "the highest capability is under the lowest"
	case s.GPUs != 0 && !(s.GPUs >= 0.001 && s.GPUs <= math.MaxInt32) || s.GPUs > 1 && s.GPUs != math.Trunc(s.GPUs):
		fault = fmt.Sprintf("%v GPUs is neither a whole number nor a share of one", s.GPUs)
	default:
		return nil
	}
	return fmt.Errorf("plan class %q: %s", s.Name, fault)
}

// Class makes a Class that applies the bounds in the order of their fields. It judges the
// hardware, leased or not, and counts the FLOPS of the fastest devices that pass.
func (s Spec) Class() Class { return Class{Name: s.Name, Plan: s.plan} }

func (s Spec) plan(r Report) (Usage, error) {
	if err := s.Check(); err != nil {
		return Usage{}, err
	}
	u := Usage{Kind: s.Kind, GPUs: cmp.Or(s.GPUs, 1)}
	need := int(math.Ceil(u.GPUs))
	fit := slices.DeleteFunc(slices.Clone(r.Devices), func(d Device) bool { return !d.Is(s.Kind) })
	if len(fit) < need {
		return Usage{}, fmt.Errorf("%w: needs %d of kind %s, has %d", ErrNoDevice, need, s.Kind.noun(), len(fit))
	}
	slices.SortStableFunc(fit, better)
	for _, test := range []func(Device) error{s.capability, s.driver, s.memory, s.speed} {
		var reason error
		fit = slices.DeleteFunc(fit, func(d Device) bool {
			err := test(d)
			reason = cmp.Or(reason, err)
			return err != nil
		})
		if len(fit) < need {
			return Usage{}, reason
		}
	}
	for i, d := range fit {
		if u.Keys = append(u.Keys, d.Key); i < need {
			u.FLOPS += d.PeakFLOPS * min(u.GPUs, 1)
		}
	}
	u.AvgCPUs = cmp.Or(s.CPUShare, 0.005) * u.FLOPS / cmp.Or(r.CPUFLOPS, assumedCPUFLOPS)
	u.MaxCPUs = u.AvgCPUs
	return u, nil
}

func (s Spec) capability(d Device) error {
	show := func(c int) string { return fmt.Sprintf("%d.%d", c/100, c%100) }
	switch {
	case d.Capability < s.MinCapability:
		return fmt.Errorf("%w: %q has %s, needs %s", ErrCapability, d.Name, show(d.Capability), show(s.MinCapability))
	case s.MaxCapability != 0 && d.Capability > s.MaxCapability:
		return fmt.Errorf("%w: %q has %s, needs at most %s", ErrCapability, d.Name, show(d.Capability), show(s.MaxCapability))
	}
	return nil
}

func (s Spec) driver(d Device) error {
	if has := dotted(d.Driver); len(has) > 0 && slices.Compare(has, dotted(s.MinDriver)) < 0 {
		return fmt.Errorf("%w: %q has %s, needs %s", ErrDriver, d.Name, d.Driver, s.MinDriver)
	}
	return nil
}

func (s Spec) memory(d Device) error {
	switch free := cmp.Or(d.FreeMemory, d.TotalMemory); {
	case d.TotalMemory < s.MinMemory:
		return fmt.Errorf("%w: %q has %d MiB, needs %d", ErrMemory, d.Name, d.TotalMemory>>20, (s.MinMemory-1)>>20+1)
	case free < s.MinFreeMemory:
		return fmt.Errorf("%w: %q has %d MiB free, needs %d", ErrMemory, d.Name, free>>20, (s.MinFreeMemory-1)>>20+1)
	}
	return nil
}

func (s Spec) speed(d Device) error {
	if d.PeakFLOPS < s.MinFLOPS {
		return fmt.Errorf("%w: %q has %.0f GFLOPS, needs %.0f", ErrTooSlow, d.Name, d.PeakFLOPS/1e9, s.MinFLOPS/1e9)
	}
	return nil
}

// dotted returns a version's numbers without trailing zeros, or nil if it is none.
func dotted(version string) []uint64 {
	var numbers []uint64
	for part := range strings.SplitSeq(version, ".") {
		n, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return nil
		}
		numbers = append(numbers, n)
	}
	for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	return numbers
}

// oneCPU is the class of a version that names none.
func oneCPU(r Report) (Usage, error) {
	return Usage{AvgCPUs: 1, MaxCPUs: 1, FLOPS: cmp.Or(r.CPUFLOPS, assumedCPUFLOPS)}, nil
}
