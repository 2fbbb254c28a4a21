package wait

import (
	"sync"
	"time"
)

// Passed reports whether a connection's deadline has come. The zero time never does.
func Passed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }

// Until is c.Wait that also returns at the deadline, if there is one.
func Until(c *sync.Cond, deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() {
			c.L.Lock()
			defer c.L.Unlock()
			c.Broadcast()
		}).Stop()
	}
	c.Wait()
}
