package netif

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/collage/collage/internal/wait"
)

// period is how often the interfaces are looked at. That works on every system, and all in a process share it.
const period = time.Second

var seen struct {
	sync.Mutex
	state string
	at    time.Time
}

func state() string {
	seen.Lock()
	defer seen.Unlock()
	if time.Since(seen.at) >= period*9/10 {
		all, _ := net.Interfaces()
		addrs, _ := net.InterfaceAddrs()
		seen.state, seen.at = fmt.Sprint(all, addrs, defaultSources()), time.Now()
	}
	return seen.state
}

// Follow calls update soon after each change of this host's network, or of what also returns, until ctx ends.
// It calls it again for as long as that fails, and once in any case, for a change before Follow began.
func Follow(ctx context.Context, also func() string, update func() error) {
	for last := ""; wait.Sleep(ctx, period) == nil; {
		now := state()
		if also != nil {
			now += also()
		}
		if now != last {
			if last = now; update() != nil {
				last = ""
			}
		}
	}
}
