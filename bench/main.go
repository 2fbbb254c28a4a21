// Bench measures Collage beside its peers, between processes.
//
//	go run . [flags] [row...]
//
// Each benchmark is one file here; README.md says how to add one.
package main

import "github.com/collage/collage/bench/internal/harness"

func main() { harness.Main() }
