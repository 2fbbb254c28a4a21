package barrier

import (
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/barrier"
)

// MaxValue is how many bytes the value of a [Gather] may take once it is encoded.
const MaxValue = barrier.MaxValue

// A Value is what one participant brought to a round.
type Value[T any] struct {
	Node  co.ID
	Value T
}

// Gather is [Barrier.Enter] with a value. All who leave together get everyone's values, their own too,
// in the order that the entries were counted. A plain Enter may share the round, and adds no value.
//
// T is a plain Go value, as an object is. One that takes more than [MaxValue] bytes is [co.ErrTooLarge],
// and does not enter. If a value does not fit T, the error is [object.ErrType] and comes with the round
// and the values that do fit: the participant has left that round with the others.
//
// A round that was released while an earlier call withdrew comes back with its values.
// They hold that earlier call's value, and the present one is not used.
func Gather[T any](ctx context.Context, b *Barrier, value T) (Round, []Value[T], error) {
	plan, err := codec.For(reflect.TypeFor[T]())
	var data string
	if err == nil {
		data, err = encodeValue(plan, unsafe.Pointer(&value))
	}
	if err != nil {
		return Round{}, nil, fmt.Errorf("enter %v: %w", b.participant.Entry(), err)
	}
	round, encoded, err := b.enterWith(ctx, data)
	if err != nil {
		return Round{}, nil, err
	}
	values := make([]Value[T], 0, len(encoded))
	var scratch []byte
	for _, e := range encoded {
		values, scratch = append(values, Value[T]{Node: e.Node}), append(scratch[:0], e.Data...)
		last := len(values) - 1
		if misfit := plan.Decode(scratch, unsafe.Pointer(&values[last].Value)); misfit != nil {
			if values = values[:last]; err == nil {
				err = fmt.Errorf("round %d of %v: the value from node %v: %w", round.Number, b.participant.Entry(), e.Node, misfit)
			}
		}
	}
	return round, values, err
}

func encodeValue(plan *codec.Plan, value unsafe.Pointer) (string, error) {
	out := buffer.Get(0)
	defer out.Release()
	if err := plan.Encode(out, value); err != nil {
		return "", err
	}
	if out.Len() > MaxValue {
		return "", fmt.Errorf("%w: the value takes %d bytes, and may take %d", co.ErrTooLarge, out.Len(), MaxValue)
	}
	return string(out.B), nil
}
