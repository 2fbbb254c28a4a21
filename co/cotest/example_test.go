package cotest_test

import (
	"fmt"
	"testing"

	"github.com/collage/collage/co/cotest"
)

func Example() {
	test := func(t testing.TB) {
		nodes := cotest.Cluster(t, 3)
		first := cotest.Peer(t, nodes[2], nodes[0])
		fmt.Println(nodes[2].Name(), "has", len(nodes[2].Peers()), "peers, and one is", first)
	}

	// An example has no *testing.T, so a benchmark stands in, and runs once.
	testing.Benchmark(func(b *testing.B) {
		test(b)
		b.SkipNow()
	})
	// Output: node2 has 2 peers, and one is node "node0"
}
