package network_test

import (
	"path/filepath"
	"testing"
)

// The lab's hosts have one kernel and one file system, as containers do.
func TestNetlabOnlyNodesInOneNamespaceShareMemory(t *testing.T) {
	l := inLab(t)
	if l == nil {
		return
	}
	socket := "unix://" + filepath.Join(t.TempDir(), "s")
	address(l.start(1, "-co-name app -co-listen tcp://:4242 -co-listen "+socket+" -serve 2000000"))
	for _, c := range []struct {
		host        int
		join, share string
	}{
		{1, "198.18.0.1:4242", "true"},
		{1, socket, "true"},
		{2, "198.18.0.1:4242", "false"},
		{2, socket, "false"},
	} {
		tile := l.start(c.host, "-follow -co-join "+c.join)
		if got := tile.Expect(`peer app shares memory: (\w+)`)[0]; got != c.share {
			t.Errorf("host %d, by %s: shares memory is %s", c.host, c.join, got)
		}
		moves(tile, 2)
		tile.Kill()
	}
}
