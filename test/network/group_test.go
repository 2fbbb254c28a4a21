package network_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// multicastBytes counts what a host has received through the group since the first call.
func (l *lab) multicastBytes(host int) int {
	out := l.sh(`nft="ip netns exec $0 nft"
		$nft list table ip count 2>/dev/null ||
			$nft 'table ip count { chain in { type filter hook input priority 0; ip daddr 239.255.42.43 ip length > 1000 counter; }; }'`, fmt.Sprint("h", host))
	if match := regexp.MustCompile(`bytes (\d+)`).FindStringSubmatch(out); match != nil {
		return must(strconv.Atoi(match[1]))
	}
	return 0
}

func TestNetlabOddTileGetsUnicastUntilItIsMended(t *testing.T) {
	for name, c := range map[string]struct{ cause, spoil, mend string }{
		"MTU": {"MTU", "ip -n h4 link set eth0 mtu 1500", "ip -n h4 link set eth0 mtu 9000"},
		"loss": {
			"loses too many",
			"ip netns exec h4 nft 'table ip lossy { chain in { type filter hook input priority 0; ip saddr 198.18.0.1 ip daddr 239.255.42.43 numgen random mod 10 < 7 drop; }; }'",
			"ip netns exec h4 nft delete table ip lossy",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := inLab(t, "--mtu", "9000", "--wire")
			if l == nil {
				return
			}
			l.sh(c.spoil)
			app := l.start(1, "-co-listen tcp://:4242,"+group+" -serve 1100000")
			const tile = "-co-listen " + group + " -co-join 198.18.0.1:4242 -follow"
			sound, _, odd := l.start(2, tile), l.start(3, tile), l.start(4, tile)
			app.Expect(`WARN a peer would hold up the multicast group.*peer=h4.*` + c.cause)
			l.multicastBytes(2)
			moves(sound, 60)
			moves(odd, 5)
			// Repairs for the odd tile would multiply it.
			if got, versions := l.multicastBytes(2), strings.Count(sound.Stdout(), "version "); got < 30e6 || got > versions*1.3e6 {
				t.Errorf("%d bytes came through the group for at most %d versions", got, versions)
			}
			if n := strings.Count(app.Text(), "would hold up"); n != 1 {
				t.Errorf("%d warnings", n)
			}
			app.Skip()
			l.sh(c.mend)
			app.Expect(`group of 3`)
			moves(odd, 5)
		})
	}
}
