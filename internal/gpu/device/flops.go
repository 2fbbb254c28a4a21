package device

// NVIDIAFlops estimates the peak of an NVIDIA card in single precision. The capability is
// major × 100 + minor. The result is zero if a figure is unknown.
func NVIDIAFlops(capability, clockMHz, multiprocessors int) float64 {
	if capability < 100 || clockMHz <= 0 || multiprocessors <= 0 {
		return 0
	}
	perCycle := 2 // a multiply-add
	if capability < 200 {
		perCycle = 3 // and a multiplication beside it
	}
	return float64(clockMHz) * 1e6 * float64(multiprocessors) * float64(nvidiaCores(capability)*perCycle)
}

// nvidiaCores is the count of cores in one multiprocessor.
func nvidiaCores(capability int) int {
	switch {
	case capability < 200:
		return 8
	case capability == 200:
		return 32
	case capability < 300:
		return 48
	case capability < 500:
		return 192
	case capability == 600, capability >= 700 && capability < 806:
		return 64
	default:
		return 128
	}
}
