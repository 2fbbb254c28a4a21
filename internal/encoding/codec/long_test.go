package codec

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
)

func TestValuesOfManyPiecesArrive(t *testing.T) {
	type long struct {
		Text   string
		Floats []float32
		Padded []padded
		Names  []string
		Fixed  [buffer.Piece + 1]uint16 `msgpack:",omitempty"`
	}
	var value, replica long
	m := newMaster(t, &value)
	for _, n := range []int{buffer.Piece / 8, buffer.Piece / 2, buffer.Piece / 4, buffer.Piece / 2, 3} {
		value = long{Text: strings.Repeat(fmt.Sprint(n), n)}
		for i := range n {
			value.Floats = append(value.Floats, float32(i))
			value.Padded = append(value.Padded, padded{X: float64(i)})
			value.Names = append(value.Names, fmt.Sprint(i))
		}
		value.Fixed[0], value.Fixed[buffer.Piece] = uint16(n>>2), uint16(n>>2)
		if m.commit(&replica); !reflect.DeepEqual(&value, &replica) {
			t.Fatalf("the replica differs at %d elements", n)
		}
	}
}
