package flagtext

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// ParseSize reads a positive number of bytes, with or without a unit.
func ParseSize(text string) (int64, error) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[strings.ToLower(text[len(digits):])]
	v, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if size := v * unit; err == nil && size >= 1 && size < math.MaxInt64 {
		return int64(size), nil
	}
	return 0, fmt.Errorf("%q is not a size such as 65536, 500MB or 4GiB", text)
}
