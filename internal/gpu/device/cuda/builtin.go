package cuda

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/collage/collage/internal/gpu/device"
)

type builtin struct {
	op     device.Op
	scalar device.Scalar
}

// frame gives each thread one element, and leaves its offset in bytes in %at. The index is widened
// before it is multiplied, so a block may have more than 2³² elements.
const frame = `.version 6.0
.target sm_50
.address_size 64

.visible .entry NAME(PARAMS, .param .u64 count)
{
	.reg .pred %beyond;
	.reg .u32 %block, %width, %thread;
	.reg .u64 %i, %n, %at, %pa, %pb, %pout;
	.reg .TYPE %x, %y;

	mov.u32 %block, %ctaid.x;
	mov.u32 %width, %ntid.x;
	mov.u32 %thread, %tid.x;
	cvt.u64.u32 %i, %thread;
	mad.wide.u32 %i, %block, %width, %i;
	ld.param.u64 %n, [count];
	setp.ge.u64 %beyond, %i, %n;
	@%beyond bra done;
	mul.lo.u64 %at, %i, SIZE;
BODY
done:
	ret;
}
`

// Each operation loads a into %x and its second operand into %y.
const (
	loadA = `
	ld.param.u64 %pa, [a];
	cvta.to.global.u64 %pa, %pa;
	add.u64 %pa, %pa, %at;
	ld.global.TYPE %x, [%pa];`
	loadB = `
	ld.param.u64 %pb, [b];
	cvta.to.global.u64 %pb, %pb;
	add.u64 %pb, %pb, %at;
	ld.global.TYPE %y, [%pb];`
	loadS = `
	ld.param.TYPE %y, [s];`
	storeA = `
	st.global.TYPE [%pa], %x;`
	storeOut = `
	ld.param.u64 %pout, [out];
	cvta.to.global.u64 %pout, %pout;
	add.u64 %pout, %pout, %at;
	st.global.TYPE [%pout], %x;`
)

var operations = map[device.Op]struct{ name, params, load, instruction, store string }{
	device.Add:       {"blob_add", ".param .u64 a, .param .u64 b, .param .u64 out", loadB, "add", storeOut},
	device.AddScalar: {"blob_add_scalar", ".param .u64 a, .param .TYPE s", loadS, "add", storeA},
	device.Scale:     {"blob_scale", ".param .u64 a, .param .TYPE s", loadS, "mul", storeA},
	device.Subtract:  {"blob_subtract", ".param .u64 a, .param .u64 b", loadB, "sub", storeA},
}

func (b builtin) source() (device.Source, error) {
	op, ok := operations[b.op]
	if !ok || b.scalar != device.Float32 && b.scalar != device.Float64 {
		return device.Source{}, fmt.Errorf("cuda: no operation %d on elements of %d bytes", b.op, b.scalar)
	}
	// Rounding to nearest, with subnormals kept, gives the same bits as the host.
	body := loadA + op.load + "\n\t" + op.instruction + ".rn.TYPE %x, %x, %y;" + op.store
	ptx := strings.NewReplacer("NAME", op.name, "PARAMS", op.params, "BODY", body).Replace(frame)
	size := int(b.scalar)
	ptx = strings.NewReplacer("TYPE", "f"+strconv.Itoa(8*size), "SIZE", strconv.Itoa(size)).Replace(ptx)
	return device.Source{Name: op.name, PTX: ptx}, nil
}

func (s *session) Builtin(op device.Op, scalar device.Scalar) (device.Kernel, error) {
	key := builtin{op, scalar}
	if k := s.builtins[key]; k != nil {
		return k, nil
	}
	source, err := key.source()
	if err != nil {
		return nil, err
	}
	k, err := s.Compile(source)
	if err != nil {
		return nil, err
	}
	s.builtins[key] = k.(*kernel)
	return k, nil
}
