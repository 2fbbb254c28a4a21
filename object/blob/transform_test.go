package blob_test

import (
	"math"
	"slices"
	"testing"

	"github.com/collage/collage/object/blob"
)

// counting is a datum whose bytes are their own indexes.
func counting(channels, height, width int) blob.Datum {
	d := blob.Datum{Channels: channels, Height: height, Width: width}
	for i := range channels * height * width {
		d.Bytes = append(d.Bytes, byte(i))
	}
	return d
}

func TestTransform(t *testing.T) {
	squares := blob.Datum{Channels: 1, Height: 2, Width: 4, Values: []float64{0, 1, 4, 9, 16, 25, 36, 49}}
	for name, c := range map[string]struct {
		t    *blob.Transformer
		d    blob.Datum
		want []float64
	}{
		"nil":        {nil, squares, squares.Values},
		"centred":    {&blob.Transformer{Crop: 2}, counting(2, 4, 5), []float64{6, 7, 11, 12, 26, 27, 31, 32}},
		"one mean":   {&blob.Transformer{Mean: []float64{1}, Scale: 0.5}, counting(2, 1, 2), []float64{-0.5, 0, 0.5, 1}},
		"by channel": {&blob.Transformer{Mean: []float64{1, 10}}, counting(2, 1, 2), []float64{-1, 0, -8, -7}},
		"mirror":     {&blob.Transformer{Mirror: true}, counting(1, 2, 3), []float64{2, 1, 0, 5, 4, 3}},
		"all at once": {
			&blob.Transformer{Crop: 2, MeanImage: &squares, Scale: -2, Mirror: true}, counting(1, 2, 4),
			[]float64{4, 0, 60, 40},
		},
	} {
		if got, err := blob.Transform[float64](c.t, c.d); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, c.want)
		}
	}
}

func TestRandomCropFollowsItsSeedAndReachesEveryPlace(t *testing.T) {
	corners := func(seed uint64) (got []float32) {
		transformer := &blob.Transformer{Crop: 2, Random: true, Seed: seed}
		for range 100 {
			v, err := blob.Transform[float32](transformer, counting(1, 3, 4))
			if check(t, err); !slices.Equal(v, []float32{v[0], v[0] + 1, v[0] + 4, v[0] + 5}) {
				t.Fatalf("%v is no square of the datum", v)
			}
			got = append(got, v[0])
		}
		return got
	}
	if !slices.Equal(corners(1), corners(1)) || slices.Equal(corners(1), corners(2)) {
		t.Error("the places do not follow the seed")
	}
	if got := slices.Compact(slices.Sorted(slices.Values(corners(1)))); !slices.Equal(got, []float32{0, 1, 2, 4, 5, 6}) {
		t.Errorf("the corners are %v", got)
	}
}

func TestLoadChecksEverythingFirst(t *testing.T) {
	var b blob.Blob[float32]
	check(t, b.Load(&blob.Transformer{Crop: 1}, counting(1, 3, 3), counting(1, 1, 5)))
	good, other := counting(2, 2, 3), counting(2, 3, 2)
	for text, err := range map[string]error{
		"no datum":           b.Load(nil),
		"datum 1 gives":      b.Load(nil, good, other),
		"crop of 3":          b.Load(&blob.Transformer{Crop: 3}, good),
		"datum 0: bad shape": b.Load(&blob.Transformer{Crop: 3}, other),
		"crop of -1":         b.Load(&blob.Transformer{Crop: -1}, good),
		"3 means for 2":      b.Load(&blob.Transformer{Mean: []float64{1, 2, 3}}, good),
		"mean image is":      b.Load(&blob.Transformer{MeanImage: &other}, good),
		"12 values, not 0":   b.Load(&blob.Transformer{MeanImage: &blob.Datum{Channels: 2, Height: 2, Width: 3}}, good),
		"at least 1":         b.Load(nil, blob.Datum{}),
		"more than":          b.Load(nil, blob.Datum{Channels: math.MaxInt, Height: math.MaxInt, Width: 1, Bytes: []byte{1}}),
		"both":               b.Load(nil, blob.Datum{Channels: 1, Height: 1, Width: 2, Bytes: []byte{1}, Values: []float64{1}}),
	} {
		fails(t, err, blob.ErrShape, text)
	}
	fails(t, b.Load(&blob.Transformer{Mean: []float64{1}, MeanImage: &good}, good), nil, "both Mean and MeanImage")
	if holds(t, b.Data(), 4, 2); !slices.Equal(b.Shape(), []int{2, 1, 1, 1}) {
		t.Errorf("the shape is %v", b.Shape())
	}
}
