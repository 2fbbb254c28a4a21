package main

import (
	"bytes"
	"slices"
	"testing"
)

func TestReadPatternFindsFaults(t *testing.T) {
	const size = 3*period + 5
	var good bytes.Buffer
	if err := writePattern(&good, size); err != nil || good.Len() != size {
		t.Fatalf("wrote %d bytes: %v", good.Len(), err)
	}
	p := good.Bytes()
	if err := readPattern(bytes.NewReader(p), size); err != nil {
		t.Error(err)
	}
	for name, bad := range map[string][]byte{
		"short":    p[:size-1],
		"flipped":  append(slices.Clone(p[:size-1]), p[size-1]^1),
		"repeated": slices.Concat(p[:1<<20], p),
		"swapped":  slices.Concat(p[1400:2800], p[:1400], p[2800:]),
	} {
		if readPattern(bytes.NewReader(bad), size) == nil {
			t.Errorf("a %s stream passes", name)
		}
	}
}
