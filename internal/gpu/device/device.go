// Package device is the interface between blobs and the drivers that run them.
package device

import "errors"

// An API is a way to drive a device.
type API string

// The back ends.
const (
	CUDA   API = "cuda"
	OpenCL API = "opencl"
	Host   API = "host"
)

// ErrOutOfMemory reports a device that is exhausted. The session stays usable.
var ErrOutOfMemory = errors.New("device is out of memory")

// Info is what a driver tells of a device. Zero means unknown.
type Info struct {
	API  API
	Name string
	// Key names the hardware on this host, the same in every process and, where the drivers
	// allow, through every API. Two devices of one name have different keys.
	Key string
	// FormerKey is the one that the first release would give it in this process, if that differs.
	FormerKey string
	GPU       bool

	TotalMemory, FreeMemory int64
	Capability              int    // NVIDIA's major × 100 + minor
	Driver                  string // its version, as dotted numbers
	ClockMHz                int
	Multiprocessors         int
	PeakFLOPS               float64
}

// A Device is one piece of hardware, through one API.
type Device interface {
	// Info reads the free memory anew where that needs no session.
	Info() Info
	Open() (Session, error)
}

// Memory and Kernel belong to the session that made them, and only its back end knows their types.
type (
	Memory any
	Kernel any
)

// A Scalar is the type of a kernel's elements.
type Scalar int

// The scalars, by their sizes in bytes.
const (
	Float32 Scalar = 4
	Float64 Scalar = 8
)

// An Op is a kernel that every back end has. Each has its arguments in the order given, and then
// the count of elements as a uint64. Blocks may be the same one.
type Op int

// The operations. s is of the elements' type.
const (
	Add       Op = iota // a, b, out: out = a + b
	AddScalar           // a, s: a += s
	Scale               // a, s: a *= s
	Subtract            // a, b: a -= b
)

// A Source is a user's kernel in the language of each back end that it is for.
type Source struct {
	Name   string // of the entry point
	PTX    string
	OpenCL string
	// Host gets each Memory as a []byte, and the other arguments as they are.
	Host func(threads int, args []any) error
}

// A Session is a device in use. Its calls may come from any goroutine, one at a time, and return when
// their work is done. The caller has checked each offset and size, and frees all memory before Close.
type Session interface {
	// Alloc returns size bytes of zeros, at least one.
	Alloc(size int) (Memory, error)
	Free(m Memory) error
	Upload(to Memory, offset int, data []byte) error
	Download(data []byte, from Memory, offset int) error

	Builtin(op Op, scalar Scalar) (Kernel, error)
	// Compile's error holds the compiler's log.
	Compile(source Source) (Kernel, error)
	// Launch runs at least so many threads. An argument is a Memory, int32, uint32, int64, uint64,
	// float32 or float64. A list that does not match the kernel's parameters is an error.
	Launch(k Kernel, threads int, args ...any) error

	Close() error
}
