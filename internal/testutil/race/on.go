//go:build race

package race

// Enabled is whether the detector is on.
const Enabled = true
