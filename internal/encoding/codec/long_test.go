package codec

import (
	"fmt"
	"math/big"
	"net/url"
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

func TestUnchangedLeavesDoNotGrowTheBuffer(t *testing.T) {
	text := strings.Repeat("x", 1<<16)
	encoded := appendString(nil, text)
	value := struct {
		Frame   int
		Shaders map[string]string
		Boxed   []any
		Pointer *string
		Text    *big.Int
		Binary  *url.URL
		Custom  moody
		Unknown Opaque
	}{
		0, map[string]string{"main": text}, []any{text}, &text,
		new(big.Int).Lsh(big.NewInt(1), 1<<14), &url.URL{Path: text}, moody{encoded}, Opaque(encoded),
	}
	m := newMaster(t, &value)
	value.Frame++
	out := buffer.Get(0)
	defer out.Release()
	changed, err := m.Diff(out, m.v, nil)
	if check(t, err); !changed || cap(out.B) > 1024 {
		t.Errorf("a difference of %d bytes holds %d", len(out.B), cap(out.B))
	}
}
