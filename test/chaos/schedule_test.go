package chaos_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	appHost = 1
	hosts   = 5 // the application's, and one for each tile

	// A wall with failover has a second application in place of a tile. Both vote, and so does the next host.
	standbyHost = 2
	voterHosts  = 3
	lockHeight  = hosts - 1
)

func nodeName(host int) string { return "h" + strconv.Itoa(host) }

type faultKind string

const (
	killTile    faultKind = "kill a tile"
	killApp     faultKind = "kill the application"
	restartTile faultKind = "restart a tile"
	restartApp  faultKind = "restart the application"
	freezeTile  faultKind = "freeze a tile"
	freezeApp   faultKind = "freeze the application"
	unplug      faultKind = "unplug a host"
	cut         faultKind = "cut both ways"
	cutToTile   faultKind = "cut towards a tile"
	cutToApp    faultKind = "cut towards the application"
	loss        faultKind = "lose packets"
	cutGroup    faultKind = "cut multicast alone"

	split          faultKind = "split the applications"
	splitToStandby faultKind = "split towards the standby"
	splitToLeader  faultKind = "split towards the leader"
	killVoters     faultKind = "kill all voters"
)

var faultKinds = []faultKind{
	killTile, killApp, restartTile, restartApp, freezeTile, freezeApp,
	unplug, cut, cutToTile, cutToApp, loss, cutGroup,
}

var failoverKinds = []faultKind{split, splitToStandby, splitToLeader, killVoters}

func (cfg config) kinds() []faultKind {
	kinds := slices.DeleteFunc(slices.Clone(faultKinds), func(k faultKind) bool { return k == cutGroup && !cfg.multicast })
	if cfg.failover {
		kinds = append(kinds, failoverKinds...)
	}
	return kinds
}

type fault struct {
	kind    faultKind
	host    int           // with failover, 1 is whichever application leads as the burst begins, and 2 the other
	side    uint          // of a split: a bit for each tile's host that stays with the leader
	delay   time.Duration // from the start of its burst
	length  time.Duration
	percent int // of a loss
}

// schedule makes bursts of n faults in all. Kinds are dealt from a deck, so that a short run has each.
func schedule(random *rand.Rand, cfg config, peerTimeout time.Duration, n int) (bursts [][]fault) {
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	var deck []faultKind
	for n > 0 {
		burst := make([]fault, min(n, 1+random.IntN(6)))
		for i := range burst {
			if len(deck) == 0 {
				deck = cfg.kinds()
				random.Shuffle(len(deck), reflect.Swapper(deck))
			}
			f := fault{kind: deck[0], host: appHost + 1 + random.IntN(hosts-1), delay: between(0, 2*peerTimeout)}
			switch deck = deck[1:]; f.kind {
			case killApp, restartApp, freezeApp:
				f.host = appHost
			case unplug, loss, cutGroup:
				f.host = 1 + random.IntN(hosts)
			case split, splitToStandby, splitToLeader:
				f.side = random.UintN(1 << (hosts + 1))
			}
			// Half are shorter than the timeout, and many near it, where the two ends disagree.
			edges := []time.Duration{0, peerTimeout * 6 / 10, peerTimeout, peerTimeout * 14 / 10, peerTimeout * 3}
			band := random.IntN(len(edges) - 1)
			f.length, f.percent = between(edges[band], edges[band+1]), 5+random.IntN(46)
			burst[i] = f
		}
		bursts, n = append(bursts, burst), n-len(burst)
	}
	return bursts
}

func TestScheduleFollowsItsSeed(t *testing.T) {
	deal := func(seed uint64) []fault {
		random := rand.New(rand.NewPCG(seed, 0))
		return slices.Concat(schedule(random, config{multicast: true}, time.Second, len(faultKinds))...)
	}
	faults := deal(1)
	if !slices.Equal(faults, deal(1)) || slices.Equal(faults, deal(2)) {
		t.Error("the seed does not decide the faults")
	}
	var kinds []faultKind
	for _, f := range faults {
		kinds = append(kinds, f.kind)
	}
	if slices.Sort(kinds); !slices.Equal(kinds, slices.Sorted(slices.Values(faultKinds))) {
		t.Errorf("dealt %q, and want each kind once", kinds)
	}
}
