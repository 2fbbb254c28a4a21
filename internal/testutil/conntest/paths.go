package conntest

import "testing"

// BothPaths runs a test with this system's own calls, and again as other systems do.
func BothPaths(t *testing.T, test func(*testing.T)) {
	t.Helper()
	for name, portable := range map[string]string{"native": "0", "portable": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CO_PORTABLE", portable)
			test(t)
		})
	}
}
