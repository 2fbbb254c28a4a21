package codec

import (
	"bytes"
	"image"
	"image/color"
	"math/big"
	"reflect"
)

// The standard library's images and colours may be behind their interfaces without being registered.
func init() {
	for _, v := range []any{
		(*image.Alpha)(nil), (*image.Alpha16)(nil), (*image.CMYK)(nil), (*image.Gray)(nil), (*image.Gray16)(nil),
		(*image.NRGBA)(nil), (*image.NRGBA64)(nil), (*image.NYCbCrA)(nil), (*image.Paletted)(nil), (*image.RGBA)(nil),
		(*image.RGBA64)(nil), (*image.Uniform)(nil), (*image.YCbCr)(nil), image.Rectangle{},
		color.Alpha{}, color.Alpha16{}, color.CMYK{}, color.Gray{}, color.Gray16{}, color.NRGBA{}, color.NRGBA64{},
		color.NYCbCrA{}, color.RGBA{}, color.RGBA64{}, color.YCbCr{}, color.Palette{},
	} {
		t := reflect.TypeOf(v)
		_ = register(registration{name: t.String(), typ: t, standard: true}) // the first, and all different
	}
}

var bigFloatType = reflect.TypeFor[big.Float]()

// bigFloatCoder keeps a big.Float's precision, which its own text form rounds to 64 bits. At any
// other precision it writes format 'b', whose mantissa has just that many bits. UnmarshalText reads both.
var bigFloatCoder = &coder{
	wire: wireString,
	marshal: func(ptr any) ([]byte, error) {
		x := ptr.(*big.Float)
		if x.Prec() == 64 {
			return x.MarshalText()
		}
		return x.Append(nil, 'b', 0), nil
	},
	unmarshal: func(ptr any, text []byte) error {
		x := ptr.(*big.Float)
		if digits, _, exact := bytes.Cut(text, []byte("p")); exact {
			if mantissa, ok := new(big.Int).SetString(string(digits), 10); ok {
				x.SetPrec(uint(mantissa.BitLen()))
			}
		}
		return x.UnmarshalText(text)
	},
}
