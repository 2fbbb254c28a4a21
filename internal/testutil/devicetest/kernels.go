package devicetest

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/collage/collage/internal/gpu/device"
)

type float interface{ float32 | float64 }

// numbers returns ordinary values, with the extremes of both scalars among them.
func numbers[T float](random *rand.Rand, n int) []T {
	extremes := []float64{
		0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(),
		math.MaxFloat32, math.SmallestNonzeroFloat32, 0x1p-126, 0x1p-1022, math.SmallestNonzeroFloat64,
	}
	values := make([]T, n)
	for i := range values {
		values[i] = T(math.Ldexp(random.NormFloat64(), random.IntN(40)-20))
		if random.IntN(4) == 0 {
			values[i] = T(extremes[random.IntN(len(extremes))])
		}
	}
	return values
}

// same compares bits, but for those of a NaN, which IEEE 754 leaves to the hardware.
func same[T float](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.Float64bits(x) == math.Float64bits(y) || math.IsNaN(x) && math.IsNaN(y)
}

// operations compares each operation with Go's arithmetic, on distinct and on aliased blocks.
func operations[T float](f *fixture) {
	const beyond = 300 // elements after the count, which the spare threads of a group must leave alone
	s := T(0.3)
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		op     device.Op
		blocks [][]int // each a list of arguments, as indices of three blocks
		scalar bool
		model  func(v [][]T, i int)
	}{
		{device.Add, [][]int{{0, 1, 2}, {0, 1, 0}, {0, 1, 1}, {0, 0, 1}, {0, 0, 0}}, false,
			func(v [][]T, i int) { v[2][i] = v[0][i] + v[1][i] }},
		{device.AddScalar, [][]int{{0}}, true, func(v [][]T, i int) { v[0][i] += s }},
		{device.Scale, [][]int{{0}}, true, func(v [][]T, i int) { v[0][i] *= s }},
		{device.Subtract, [][]int{{0, 1}, {0, 0}}, false, func(v [][]T, i int) { v[0][i] -= v[1][i] }},
	} {
		k, err := f.session.Builtin(c.op, device.Scalar(binary.Size(s)))
		f.must(err)
		for _, count := range []int{0, 1, 3, 255, 256, 257, 10007} {
			for _, indices := range c.blocks {
				var models, chosen [][]T
				var blocks, args []any
				for b := range 3 {
					models = append(models, numbers[T](random, count+beyond))
					blocks = append(blocks, f.put(models[b]))
				}
				for _, b := range indices {
					chosen, args = append(chosen, models[b]), append(args, blocks[b])
				}
				if c.scalar {
					args = append(args, s)
				}
				f.must(f.session.Launch(k, count, append(args, uint64(count))...))
				for i := range count {
					c.model(chosen, i)
				}
				got := make([]T, count+beyond)
				for b, want := range models {
					f.get(got, blocks[b], 0)
					for i := range got {
						if !same(got[i], want[i]) {
							f.Fatalf("operation %d on %d elements of blocks %v: element %d of block %d is %v, want %v",
								c.op, count, indices, i, b, got[i], want[i])
						}
					}
				}
				f.freeAll()
			}
		}
	}
}

//go:embed mix.ptx
var mixPTX string

// mix takes an argument of every type.
var mix = device.Source{
	Name: "mix_all",
	PTX:  mixPTX,
	OpenCL: `#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void mix_all(global ulong *out, int a, uint b, long c, ulong d, float e, double f, ulong count) {
	ulong i = get_global_id(0);
	if (i < count) out[i] = i + (long)a + b + c + d + (ulong)e + (ulong)f;
}`,
	Host: func(threads int, args []any) error {
		if len(args) != 8 {
			return errors.New("want 8 arguments")
		}
		sum := uint64(args[1].(int32)) + uint64(args[2].(uint32)) + uint64(args[3].(int64)) +
			args[4].(uint64) + uint64(args[5].(float32)) + uint64(args[6].(float64))
		for i := range min(uint64(threads), args[7].(uint64)) {
			binary.NativeEndian.PutUint64(args[0].([]byte)[8*i:], sum+i)
		}
		return nil
	},
}

func mixArguments(out device.Memory, count int) []any {
	return []any{out, int32(-5), uint32(1 << 31), int64(-1 << 40), uint64(1 << 50), float32(70), float64(1<<45 + 1), uint64(count)}
}

func userKernel(f *fixture) {
	const count, sum = 1001, -5 + 1<<31 - 1<<40 + 1<<50 + 70 + 1<<45 + 1
	k, err := f.session.Compile(mix)
	f.must(err)
	got := make([]uint64, count+1)
	out := f.put(got)
	f.must(f.session.Launch(k, count, mixArguments(out, count)...))
	f.get(got, out, 0)
	for i, value := range got[:count] {
		if want := sum + uint64(i); value != want {
			f.Fatalf("element %d is %d, want %d", i, value, want)
		}
	}
	if got[count] != 0 {
		f.Errorf("the element after the last is %d", got[count])
	}
}

func compileError(f *fixture) {
	broken := device.Source{
		Name:   mix.Name,
		PTX:    strings.Replace(mix.PTX, "[count]", "[undeclared_name]", 1),
		OpenCL: strings.Replace(mix.OpenCL, "< count", "< undeclared_name", 1),
	}
	_, err := f.session.Compile(broken)
	if err == nil || f.device.Info().API != device.Host && !strings.Contains(err.Error(), "undeclared_name") {
		f.Errorf("a broken source gives %v, want the compiler's log", err)
	}
	for _, source := range []device.Source{{Name: "absent"}, {Name: "absent", PTX: mix.PTX, OpenCL: mix.OpenCL}} {
		if _, err := f.session.Compile(source); err == nil || !strings.Contains(err.Error(), "absent") {
			f.Errorf("a missing kernel gives %v, want its name", err)
		}
	}
	if _, err := f.session.Builtin(99, device.Float32); err == nil {
		f.Error("an unknown operation has a kernel")
	}
	if _, err := f.session.Builtin(device.Add, 2); err == nil {
		f.Error("an unknown scalar has a kernel")
	}
	f.works()
}

func wrongArguments(f *fixture) {
	scale, err := f.session.Builtin(device.Scale, device.Float32)
	f.must(err)
	user, err := f.session.Compile(mix)
	f.must(err)
	m := f.alloc(8)
	for _, c := range []struct {
		kernel device.Kernel
		good   []any
	}{
		{scale, []any{m, float32(2), uint64(1)}},
		{user, mixArguments(m, 1)},
	} {
		// Drivers remember arguments, so a good launch must not excuse a short list.
		f.must(f.session.Launch(c.kernel, 1, c.good...))
		before := []byte{1, 2, 3, 4, 5, 6, 7, 8}
		f.must(f.session.Upload(m, 0, before))
		with := func(i int, arg any) []any { return slices.Replace(slices.Clone(c.good), i, i+1, arg) }
		last := len(c.good) - 1
		for name, args := range map[string][]any{
			"none":                 nil,
			"too few":              c.good[:last],
			"too many":             append(slices.Clone(c.good), uint64(1)),
			"a number for a block": with(0, float32(1)),
			"nil for a block":      with(0, nil),
			"a block for a number": with(1, m),
			"too wide":             with(1, float64(2)),
			"too narrow":           with(last, uint32(1)),
			"an int":               with(last, 1),
			"a slice":              with(0, before),
		} {
			if err := f.session.Launch(c.kernel, 1, args...); err == nil {
				f.Errorf("%s: no error", name)
			}
		}
		f.expect(m, 0, before)
	}
	f.works()
}
