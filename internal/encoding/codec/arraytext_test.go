package codec

import (
	"strings"
	"testing"
)

func FuzzLayout(f *testing.F) {
	for _, text := range []string{"f32", "[3][2]u8", `{A bool, "a b" [2]{X i64}}`, " { A  f64 } "} {
		if _, err := ParseLayout(text); err != nil {
			f.Error(err)
		}
		f.Add(text)
	}
	for _, text := range []string{"", "f16", "[0]u8", "[999999999][999999999]u8", "{}", "{A u8, A u8}", "{A u8", "u8 u8", strings.Repeat("[1]", 999) + "u8"} {
		if _, err := ParseLayout(text); err == nil {
			f.Errorf("%q was taken", text)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := ParseLayout(text); err == nil {
			if again, err := ParseLayout(l.String()); err != nil || !again.Equal(l) {
				t.Errorf("%q is written as %v: %v", text, l, err)
			}
		}
	})
}
