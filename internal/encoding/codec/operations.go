package codec

import (
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A difference is an array that starts with one of these.
const (
	opReplace = iota // the new value
	opEntries        // pairs of a key and a difference, or nil to delete
	opItems          // the new length, then pairs of an index and a difference
	opRanges         // the element type, the new length in bytes, then pairs of an offset and bytes

	// A proposal has these too.
	opMergeItems  // opItems, with the old length before the new
	opMergeRanges // opRanges, likewise
	opCreate      // a value to start from if there is none, then a proposal
	opEmpty       // a proposal, after which an empty slice or map is nil
	opUpdate      // opReplace for a key that has to be there

	// A graph's difference has this too.
	opMoves // opItems, with the runs of items that stay after the length
)

const replacePrefix = "\x92\x00"

// length reads a length, index or offset.
func (r *reader) length() (int, error) {
	t := r.next()
	if t.kind != wireUint || t.n > math.MaxInt {
		return 0, corrupt("bad length or index in a difference")
	}
	return int(t.n), nil
}

// operation reads the start of a difference, and says how many pairs it holds.
func (r *reader) operation() (op, pairs int, err error) { return r.operationOf(false) }

// operands is how many items each operation has before its pairs, its own code included.
var operands = [...]int{
	opReplace: 2, opEntries: 1, opItems: 2, opRanges: 3,
	opMergeItems: 3, opMergeRanges: 4, opCreate: 3, opEmpty: 2, opUpdate: 2, opMoves: 3,
}

func (r *reader) operationOf(proposal bool) (op, pairs int, err error) {
	if len(r.b) > 2 && string(r.b[:2]) == replacePrefix {
		r.b = r.b[2:]
		return opReplace, 0, nil
	}
	if len(r.b) > 2 && r.b[0]&0xf1 == msgpcode.FixedArrayLow|1 && r.b[1] == opEntries { // a few pairs
		pairs, r.b = int(r.b[0]&0x0f/2), r.b[2:]
		return opEntries, pairs, nil
	}
	if t := r.next(); t.kind == wireArray && t.n > 0 {
		if code := r.next(); code.kind == wireUint && (code.n <= opRanges || proposal && code.n <= opUpdate || !proposal && code.n == opMoves) {
			op = int(code.n)
			rest := int(t.n) - operands[op]
			if rest == 0 || rest > 0 && rest%2 == 0 && op != opReplace && (op < opCreate || op == opMoves) {
				return op, rest / 2, nil
			}
		}
	}
	return 0, 0, corrupt("not a difference")
}

// checkRanges checks the pairs of an opRanges, which r is at, against elements of unit bytes.
// The ranges must carry all that lies between the old size and the new.
func (r reader) checkRanges(pairs, unit, oldSize, newSize int) error {
	end, filled := 0, oldSize
	for range pairs {
		offset, err := r.length()
		if err != nil {
			return err
		}
		t := r.next()
		if t.kind != wireBinary {
			return corrupt("a range holds %v", t.kind)
		}
		n := len(r.take(t.n))
		if offset < end || n == 0 || n > newSize-offset || offset%unit != 0 || n%unit != 0 {
			return corrupt("bad range of %d bytes at %d", n, offset)
		}
		if end = offset + n; offset <= filled {
			filled = max(filled, end)
		}
	}
	if filled < newSize {
		return diverged("the slice is shorter than the difference expects")
	}
	return nil
}

// nextRange reads a pair that has passed checkRanges.
func (r *reader) nextRange() (offset int, data []byte) {
	offset = int(r.next().n)
	return offset, r.take(r.next().n)
}
