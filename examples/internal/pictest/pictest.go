// Package pictest checks the pictures that the examples write.
package pictest

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"testing"
)

// Equal compares a PNG file with want, pixel for pixel.
func Equal(t *testing.T, name string, want *image.RGBA) {
	t.Helper()
	file, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	got, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	if got.Bounds() != want.Rect {
		t.Fatalf("%s is %v, want %v", name, got.Bounds(), want.Rect)
	}
	for y := range want.Rect.Dy() {
		for x := range want.Rect.Dx() {
			if c := want.RGBAAt(x, y); color.RGBAModel.Convert(got.At(x, y)) != c {
				t.Fatalf("pixel %d,%d of %s is %v, want %v", x, y, name, got.At(x, y), c)
			}
		}
	}
}
