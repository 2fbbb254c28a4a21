package cuda

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
)

// compiled is laid out as a compiler would. It stores its 32-bit arguments at the start of a block.
var compiled = device.Source{Name: "store", PTX: `// .entry store(.param .f64 decoy)
.version 6.0
.target sm_50
.address_size 64
.visible .entry store_nothing() { ret; }
.visible .entry store(
	.param .u64 store_param_0, /* float*, not (int) */
	.param .f32 store_param_1,
	.param .u32 store_param_2,
	.param .b64 store_param_3
)
.maxntid 32, 1, 1
{
	.reg .b64 %rd<3>;
	.reg .f32 %f<2>;
	.reg .b32 %r<2>;
	ld.param.u64 	%rd1, [store_param_0];
	ld.param.f32 	%f1, [store_param_1];
	ld.param.u32 	%r1, [store_param_2];
	cvta.to.global.u64 	%rd2, %rd1;
	st.global.f32 	[%rd2], %f1;
	st.global.u32 	[%rd2+4], %r1;
	ret;
}
`}

var broken = device.Source{Name: "store", PTX: strings.Replace(compiled.PTX, "st.global.f32", "frobnicate", 1)}

func builtinSources(t *testing.T) (all []device.Source) {
	t.Helper()
	for _, op := range []device.Op{device.Add, device.AddScalar, device.Scale, device.Subtract} {
		for _, scalar := range []device.Scalar{device.Float32, device.Float64} {
			source, err := builtin{op, scalar}.source()
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, source)
		}
	}
	return all
}

func TestParams(t *testing.T) {
	b := builtinSources(t)
	for _, c := range []struct{ ptx, entry, want string }{
		{compiled.PTX, "store", "[pointer store_param_0 f32 store_param_1 u32 store_param_2 b64 store_param_3]"},
		{compiled.PTX, "store_nothing", "[]"},
		{compiled.PTX, "stor", `no entry point "stor"`},
		{b[0].PTX, b[0].Name, "[pointer a pointer b pointer out u64 count]"},
		{b[2].PTX, b[2].Name, "[pointer a f32 s u64 count]"},
		{b[5].PTX, b[5].Name, "[pointer a f64 s u64 count]"},
		{b[7].PTX, b[7].Name, "[pointer a pointer b u64 count]"},
		{".entry k { ret; }", "k", "[]"},
		{".entry k(.param.u64.ptr.global.align 8 p) {}", "k", "[pointer p]"},
		{".entry k(.param .u32 x); .entry k(.param .u32 y) {}", "k", "[u32 y]"},
		{".entry k(.param .u32 x, .param .align 8 .b64 s[2]) {}", "k", "parameter 2"},
		{".entry k(.param .u8 x) {}", "k", "parameter 1"},
	} {
		params, err := parseParams(c.ptx, c.entry)
		got := fmt.Sprint(params)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s, from\n%s", c.entry, got, c.want, c.ptx)
		}
	}
}

func FuzzParams(f *testing.F) {
	f.Add(compiled.PTX)
	f.Add(".entry store(,")
	f.Fuzz(func(t *testing.T, ptx string) {
		params, _ := parseParams(ptx, "store")
		for _, p := range params {
			if !kindPattern.MatchString("." + p.kind) {
				t.Errorf("parameter of kind %q", p.kind)
			}
		}
	})
}

func TestArguments(t *testing.T) {
	params, err := parseParams(compiled.PTX, compiled.Name)
	if err != nil {
		t.Fatal(err)
	}
	s := new(session)
	k := &kernel{owner: s, name: compiled.Name, params: params, block: 32}
	m := &memory{owner: s, address: 0x1000, size: 8}
	good := []any{m, float32(1), int32(-1), 2.0}
	words, err := k.pack(good)
	if want := []uint64{0x1000, 0x3f800000, math.MaxUint32, 0x4000000000000000}; err != nil || !slices.Equal(words, want) {
		t.Errorf("pack = %x, %v; want %x", words, err, want)
	}
	for i, wrong := range [][]any{
		{uint64(0x1000), nil, (*memory)(nil), &memory{owner: new(session)}, "text"},
		{1.0, int32(1), m},
		{1, int64(1), float32(1), m},
		{uint32(1), float32(1)},
	} {
		for _, arg := range wrong {
			args := slices.Clone(good)
			args[i] = arg
			if err := s.Launch(k, 1, args...); err == nil || !strings.Contains(err.Error(), fmt.Sprint("argument ", i+1)) {
				t.Errorf("a %T as argument %d: %v", arg, i+1, err)
			}
		}
	}
	if err := s.Launch(k, 1, good[:3]...); err == nil || !strings.Contains(err.Error(), "takes 4 arguments") {
		t.Errorf("too few arguments: %v", err)
	}
	if err := s.Launch(k, -1, good...); err == nil || !strings.Contains(err.Error(), "-1 threads") {
		t.Errorf("negative threads: %v", err)
	}
	if err := s.Launch(k, 1, good...); !errors.Is(err, errClosed) {
		t.Errorf("closed session: %v", err)
	}
}
