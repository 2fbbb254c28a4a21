// Package devicetest checks that a back end keeps the promises of package device.
package devicetest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
)

// mostToFill is the largest device that the suite really fills.
const mostToFill = 1 << 30

// Run runs the suite, each part as a subtest with a session of its own.
func Run(t *testing.T, d device.Device) {
	for _, part := range []struct {
		name string
		run  func(*fixture)
	}{
		{"Info", info},
		{"Zeros", zeros},
		{"Offsets", offsets},
		{"Float32", operations[float32]},
		{"Float64", operations[float64]},
		{"UserKernel", userKernel},
		{"CompileError", compileError},
		{"WrongArguments", wrongArguments},
		{"Exhaustion", exhaustion},
		{"Goroutines", goroutines},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(open(t, d)) })
	}
}

// A fixture is a session whose helpers end the test on an error.
type fixture struct {
	*testing.T
	device  device.Device
	session device.Session
	held    map[device.Memory]bool
}

func open(t *testing.T, d device.Device) *fixture {
	session, err := d.Open()
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t, d, session, map[device.Memory]bool{}}
	t.Cleanup(func() {
		f.freeAll()
		f.must(session.Close())
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) alloc(size int) device.Memory {
	f.Helper()
	m, err := f.session.Alloc(size)
	f.must(err)
	f.held[m] = true
	return m
}

func (f *fixture) freeAll() {
	f.Helper()
	for m := range f.held {
		delete(f.held, m)
		f.must(f.session.Free(m))
	}
}

// put returns a new block that holds a slice of numbers.
func (f *fixture) put(values any) device.Memory {
	f.Helper()
	data, err := binary.Append(nil, binary.NativeEndian, values)
	f.must(err)
	m := f.alloc(len(data))
	f.must(f.session.Upload(m, 0, data))
	return m
}

// get fills a slice of numbers from a block.
func (f *fixture) get(values any, m device.Memory, offset int) {
	f.Helper()
	data := bytes.Repeat([]byte{0xa5}, binary.Size(values))
	f.must(f.session.Download(data, m, offset))
	_, err := binary.Decode(data, binary.NativeEndian, values)
	f.must(err)
}

func (f *fixture) expect(m device.Memory, offset int, want []byte) {
	f.Helper()
	got := make([]byte, len(want))
	f.get(got, m, offset)
	for i := range got {
		if got[i] != want[i] {
			f.Fatalf("byte %d of %d from offset %d is %#x, want %#x", i, len(want), offset, got[i], want[i])
		}
	}
}

func info(f *fixture) {
	i := f.device.Info()
	if i.API == "" || i.Name == "" || i.Key == "" || i.Key != f.device.Info().Key ||
		i.TotalMemory <= 0 || i.FreeMemory < 0 || i.FreeMemory > i.TotalMemory || i.API == device.Host && i.GPU {
		f.Errorf("implausible: %+v", i)
	}
}

func zeros(f *fixture) {
	for _, size := range []int{1, 3, 8, 4097, 1<<20 + 1} {
		for range 3 { // later rounds are likely to get the memory that was soiled
			m := f.alloc(size)
			f.expect(m, 0, make([]byte, size))
			f.must(f.session.Upload(m, 0, bytes.Repeat([]byte{0xff}, size)))
			f.freeAll()
		}
	}
}

func offsets(f *fixture) {
	const size = 10007
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	spans := [][2]int{{0, size}, {0, 1}, {size - 1, size}, {0, 0}, {size, size}}
	for range 40 {
		a, b := random.IntN(size+1), random.IntN(size+1)
		spans = append(spans, [2]int{min(a, b), max(a, b)})
	}
	m, other, model := f.alloc(size), f.alloc(size), make([]byte, size)
	for _, span := range spans {
		data := make([]byte, span[1]-span[0])
		_, _ = source.Read(data)
		copy(model[span[0]:], data)
		f.must(f.session.Upload(m, span[0], data))
		clear(data) // the device must be done with it
		f.expect(m, span[0], model[span[0]:span[1]])
		f.expect(m, 0, model)
	}
	f.expect(other, 0, make([]byte, size))
}

func exhaustion(f *fixture) {
	kept := f.put([]byte{1, 2, 3})
	total := f.device.Info().TotalMemory
	for _, size := range []int64{total + 1, math.MaxInt} {
		if size <= total || size > math.MaxInt {
			continue
		}
		if _, err := f.session.Alloc(int(size)); !errors.Is(err, device.ErrOutOfMemory) {
			f.Fatalf("%d bytes on a device of %d: %v", size, total, err)
		}
	}
	if total <= mostToFill {
		const pieces = 16
		size := int(total / pieces)
		for n := 0; ; n++ {
			m, err := f.session.Alloc(size)
			if n > 0 && errors.Is(err, device.ErrOutOfMemory) {
				break
			}
			f.must(err)
			f.held[m] = true
			if n == pieces {
				f.Fatalf("%d blocks of %d bytes fit in %d", n+1, size, total)
			}
		}
		f.expect(kept, 0, []byte{1, 2, 3})
		f.freeAll()
		f.alloc(size)
	} else {
		f.expect(kept, 0, []byte{1, 2, 3})
	}
	f.works()
}

// works checks that the session is still usable.
func (f *fixture) works() {
	f.Helper()
	f.must(roundTrip(f.session, new(sync.Mutex), 7))
}

// roundTrip scales a number on the device, with the lock held for each call alone.
func roundTrip(s device.Session, mu *sync.Mutex, x float32) error {
	var m device.Memory
	var k device.Kernel
	data := binary.NativeEndian.AppendUint32(nil, math.Float32bits(x))
	for _, call := range []func() error{
		func() (err error) { m, err = s.Alloc(len(data)); return },
		func() (err error) { k, err = s.Builtin(device.Scale, device.Float32); return },
		func() error { return s.Upload(m, 0, data) },
		func() error { return s.Launch(k, 1, m, float32(3), uint64(1)) },
		func() error { return s.Download(data, m, 0) },
		func() error { return s.Free(m) },
	} {
		mu.Lock()
		err := call()
		mu.Unlock()
		if err != nil {
			return err
		}
	}
	if got := math.Float32frombits(binary.NativeEndian.Uint32(data)); got != 3*x {
		return fmt.Errorf("3 × %v is %v", x, got)
	}
	return nil
}

// goroutines uses two sessions at once, each from several threads in turn.
func goroutines(f *fixture) {
	var all sync.WaitGroup
	for i, s := range []device.Session{f.session, open(f.T, f.device).session} {
		var mu sync.Mutex
		for g := range 4 {
			all.Go(func() {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				for round := range 20 {
					if err := roundTrip(s, &mu, float32(1000*i+100*g+round)); err != nil {
						f.Error(err)
						return
					}
				}
			})
		}
	}
	all.Wait()
}
