// Package limits drives a node past the bounds in doc/reference/limits.md. The node is a process of its own
// under a memory cap, so a bound that is not real ends it. All but the control need CO_TEST_LONG=1.
package limits
