package device

import "testing"

func TestNVIDIAFlops(t *testing.T) {
	// Operations in one cycle of one multiprocessor.
	for capability, want := range map[int]float64{
		0: 0, 99: 0, 100: 24, 103: 24, 200: 64, 201: 96, 300: 384, 307: 384, 500: 256, 503: 256,
		600: 128, 601: 256, 602: 256, 700: 128, 705: 128, 800: 128, 806: 256, 900: 256, 1200: 256,
	} {
		if got := NVIDIAFlops(capability, 1500, 10); got != want*1.5e10 {
			t.Errorf("capability %d: %g, want %g", capability, got, want*1.5e10)
		}
	}
	if got := NVIDIAFlops(900, -1, -1); got != 0 {
		t.Errorf("a card without clock and multiprocessors has %g FLOPS", got)
	}
}
