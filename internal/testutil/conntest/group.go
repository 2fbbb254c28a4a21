package conntest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Group returns the address of a multicast group on the loopback interface that no other test uses.
func Group(t testing.TB) string {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback != 0 {
			// Below the ports that the kernel hands out.
			return fmt.Sprintf("rsp://239.255.%d.%d:%d?interface=%s", rand.N(250), 1+rand.N(250), 10_000+rand.N(20_000), i.Name)
		}
	}
	t.Skip("needs a loopback interface")
	return ""
}
