package coproc

import "slices"

// A Kind is a type of device. Declared devices may have others than these.
type Kind string

const (
	// CUDA is a card that NVIDIA's driver runs.
	CUDA Kind = "cuda"
	// OpenCL is a device with an OpenCL driver, which may be a CPU.
	OpenCL Kind = "opencl"
	// HostMemory computes in this process. It is in no report, and a request for it never waits.
	HostMemory Kind = "host"
	// GPU is for requests and classes, where it stands for a GPU of any kind.
	GPU Kind = "gpu"
)

// A Device is one instance of a coprocessor. A figure that is zero is unknown.
type Device struct {
	Kind Kind   `json:"kind"`
	Also []Kind `json:"also,omitempty"` // OpenCL, for a CUDA card that it sees too
	Name string `json:"name"`
	// Key tells the device from the others on its host, and is the same in every process there.
	Key string `json:"key"`
	GPU bool   `json:"gpu"`

	TotalMemory     int64   `json:"total_memory"` // bytes
	FreeMemory      int64   `json:"free_memory"`
	Capability      int     `json:"capability"` // NVIDIA's major × 100 + minor
	Driver          string  `json:"driver"`     // its version, as dotted numbers
	ClockMHz        int     `json:"clock_mhz"`
	Multiprocessors int     `json:"multiprocessors"`
	PeakFLOPS       float64 `json:"peak_flops"`

	// Only a Report has these.
	Free    float64  `json:"free"` // the share that no lease holds, from 0 to 1
	Holders []Holder `json:"holders,omitempty"`
}

// A Holder is a lease as others see it.
type Holder struct {
	Name  string  `json:"name"` // the Request's Owner
	PID   int     `json:"pid"`  // the process on the device's host that has the lock
	Share float64 `json:"share"`
}

// Is reports whether a request for that kind can get d. The empty kind is any that runs blobs.
func (d Device) Is(kind Kind) bool {
	switch kind {
	case "":
		return d.Kind == CUDA || d.Kind == OpenCL
	case GPU:
		return d.GPU
	}
	return d.Kind == kind || slices.Contains(d.Also, kind)
}

// noun names the kind in an error.
func (k Kind) noun() string {
	if k == "" {
		return "cuda or opencl"
	}
	return string(k)
}

// A Report is a host's devices and their leases at one moment.
type Report struct {
	CPUs     int      `json:"cpus"`
	CPUFLOPS float64  `json:"cpu_flops"` // of one
	Devices  []Device `json:"devices"`
}

// Instances counts the devices of a kind, and those of them that no lease touches.
func (r Report) Instances(kind Kind) (all, free int) {
	for _, d := range r.Devices {
		if d.Is(kind) {
			all++
			if d.Free == 1 {
				free++
			}
		}
	}
	return all, free
}
