package blob

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A Datum is an image as it was read: channel by channel, and in each of them row by row.
// It has either Bytes or Values.
type Datum struct {
	Channels, Height, Width int
	Bytes                   []byte
	Values                  []float64
}

func (d *Datum) shape() []int { return []int{d.Channels, d.Height, d.Width} }

func (d *Datum) check() error {
	if len(d.Bytes) > 0 && len(d.Values) > 0 {
		return fmt.Errorf("%w: it has both Bytes and Values", ErrShape)
	}
	if min(d.Channels, d.Height, d.Width) < 1 {
		return fmt.Errorf("%w: channels, height and width are %v, and each must be at least 1", ErrShape, d.shape())
	}
	return checkCount(d.shape(), len(d.Bytes)+len(d.Values))
}

func (d *Datum) at(i int) float64 {
	if len(d.Bytes) > 0 {
		return float64(d.Bytes[i])
	}
	return d.Values[i]
}

// A Transformer turns a datum into a blob's values: it crops, subtracts the mean, scales and mirrors.
// The zero Transformer, or nil, only converts. One with Random is for one goroutine at a time.
type Transformer struct {
	Crop   int    // the side of the square that is kept; default the whole datum
	Random bool   // crop each datum at a random place, not in the centre
	Seed   uint64 // the same seed gives the same sequence of places

	Mean      []float64 // one value, or one for each channel
	MeanImage *Datum    // instead of Mean; of the datum's size before the crop

	Scale  float64 // default 1
	Mirror bool    // swap left and right

	random *rand.Rand
}

// Transform returns the values that t makes of d, channel by channel.
func Transform[T Float](t *Transformer, d Datum) ([]T, error) {
	var b Blob[T]
	if err := b.Load(t, d); err != nil {
		return nil, err
	}
	return b.Data().Values()
}

// Load fills the data with what t makes of each datum, and reshapes the blob to their number, channels,
// height and width. They must be of one size after the crop. An error leaves the blob as it was.
func (b *Blob[T]) Load(t *Transformer, batch ...Datum) error {
	if t == nil {
		t = new(Transformer)
	}
	s := &b.state
	var host []T
	err := s.do("load", func() error {
		shape, err := t.batchShape(batch)
		if err == nil {
			err = s.reshape(shape)
		}
		if err == nil {
			host, err = s.host(data, true)
		}
		if err == nil {
			s.wrote(data, 0, len(host))
		}
		return err
	})
	if err != nil {
		return err
	}
	each := len(host) / len(batch)
	for i := range batch {
		transform(t, &batch[i], host[i*each:])
	}
	return nil
}

func (t *Transformer) batchShape(batch []Datum) ([]int, error) {
	if len(batch) == 0 {
		return nil, fmt.Errorf("%w: there is no datum", ErrShape)
	}
	for i := range batch {
		if err := t.check(&batch[i]); err != nil {
			return nil, fmt.Errorf("datum %d: %w", i, err)
		}
		if got, want := t.shape(&batch[i]), t.shape(&batch[0]); !slices.Equal(got, want) {
			return nil, fmt.Errorf("%w: datum %d gives %v, and the first %v", ErrShape, i, got, want)
		}
	}
	return append([]int{len(batch)}, t.shape(&batch[0])...), nil
}

func (t *Transformer) check(d *Datum) error {
	switch err := d.check(); {
	case err != nil:
		return err
	case t.Crop < 0 || t.Crop > min(d.Height, d.Width):
		return fmt.Errorf("%w: a crop of %d does not fit a height of %d and a width of %d", ErrShape, t.Crop, d.Height, d.Width)
	case len(t.Mean) > 1 && len(t.Mean) != d.Channels:
		return fmt.Errorf("%w: %d means for %d channels", ErrShape, len(t.Mean), d.Channels)
	case t.MeanImage == nil:
		return nil
	case len(t.Mean) > 0:
		return errors.New("the transformer has both Mean and MeanImage")
	case !slices.Equal(t.MeanImage.shape(), d.shape()):
		return fmt.Errorf("%w: the mean image is %v, and the datum %v", ErrShape, t.MeanImage.shape(), d.shape())
	}
	if err := t.MeanImage.check(); err != nil {
		return fmt.Errorf("the mean image: %w", err)
	}
	return nil
}

// shape is the channels, height and width of what t makes of d.
func (t *Transformer) shape(d *Datum) []int {
	if t.Crop > 0 {
		return []int{d.Channels, t.Crop, t.Crop}
	}
	return d.shape()
}

// offset places a crop that leaves so many rows or columns out.
func (t *Transformer) offset(spare int) int {
	if !t.Random {
		return spare / 2
	}
	if t.random == nil {
		t.random = rand.New(rand.NewPCG(t.Seed, 0))
	}
	return t.random.IntN(spare + 1)
}

// transform works in float64, and rounds once.
func transform[T Float](t *Transformer, d *Datum, out []T) {
	shape := t.shape(d)
	height, width := shape[1], shape[2]
	top, left := t.offset(d.Height-height), t.offset(d.Width-width)
	scale := t.Scale
	if scale == 0 {
		scale = 1
	}
	for channel := range d.Channels {
		mean := 0.0
		if len(t.Mean) > 0 {
			mean = t.Mean[channel%len(t.Mean)]
		}
		for y := range height {
			first := (channel*d.Height+top+y)*d.Width + left
			row := out[(channel*height+y)*width:][:width]
			for x := range row {
				if t.MeanImage != nil {
					mean = t.MeanImage.at(first + x)
				}
				row[x] = T((d.at(first+x) - mean) * scale)
			}
			if t.Mirror {
				slices.Reverse(row)
			}
		}
	}
}
