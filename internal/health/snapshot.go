// Package health samples a cluster and judges it, for top, check, doctor and the metrics.
package health

import (
	"time"

	"github.com/collage/collage/object"
)

// A Snapshot is the cluster at one time, and what top --json prints. Its text is the peers', unescaped.
type Snapshot struct {
	Time     time.Time `json:"time"`
	Verdict  Verdict   `json:"verdict"`
	Findings []Verdict `json:"findings"` // all that is wrong, the worst first
	Barriers []Barrier `json:"barriers"` // the worst first
	Nodes    []Node    `json:"nodes"`
	Objects  []Object  `json:"objects"`
	Groups   []Group   `json:"groups"`
}

// A Verdict is a finding, or says that all is well.
type Verdict struct {
	Level Level    `json:"level"`
	Kind  Kind     `json:"kind,omitempty"`
	Text  string   `json:"text"`
	Nodes []string `json:"nodes"` // the names of those at fault
}

// A Level is how bad a Verdict is.
type Level string

// The levels, from good to bad.
const (
	OK       Level = "ok"
	Warning  Level = "warning" // nothing is held up
	Absent   Level = "absent"  // the rest go on without a node
	Slow     Level = "slow"
	Conflict Level = "conflict" // two have one name
	Stuck    Level = "stuck"
)

func (l Level) rank() int {
	return map[Level]int{Warning: 1, Absent: 2, Slow: 3, Conflict: 4, Stuck: 5}[l]
}

// A Kind says what a finding is about. doc/reference/health.md lists them.
type Kind string

// The kinds.
const (
	HeldUp     Kind = "barrier"
	Members    Kind = "members"
	NoMaster   Kind = "no-master"
	TwoMasters Kind = "two-masters"
	Name       Kind = "name"
	Address    Kind = "address"
	Silent     Kind = "silent"
	Expected   Kind = "expected"
	Gone       Kind = "gone"
	Lag        Kind = "lag"
	Multicast  Kind = "multicast"
	Clock      Kind = "clock"
)

var kinds = []Kind{HeldUp, Members, NoMaster, TwoMasters, Name, Address, Silent, Expected, Gone, Lag, Multicast, Clock}

// A Barrier is judged by its last rounds.
type Barrier struct {
	Name    string        `json:"name"`
	Tracker string        `json:"tracker"`
	Height  int           `json:"height"`
	Present int           `json:"present"` // of those that the height counts
	Round   uint64        `json:"round"`
	Rate    float64       `json:"rounds_per_s"`
	Verdict Verdict       `json:"verdict"`
	Members []Participant `json:"members"`
	Rounds  []Round       `json:"rounds"` // oldest first
	Failover

	waited   float64 // in the open round
	findings []Verdict
}

// A Participant is one of a barrier.
type Participant struct {
	Number  uint64  `json:"number"`
	Name    string  `json:"name"`
	State   string  `json:"state"` // waiting, working or out
	Late    float64 `json:"late_ms"`
	Holds   float64 `json:"holds"` // the share of the time in which half of the members waited for it
	Blamed  bool    `json:"blamed"`
	Waiting float64 `json:"waiting_ms"` // in the open round
}

// A Round has its times in milliseconds from the moment of the sample, so they are negative.
type Round struct {
	Number   uint64             `json:"number"`
	Half     float64            `json:"half_ms"` // when half of the members had come
	Released float64            `json:"released_ms"`
	Arrivals map[uint64]float64 `json:"arrivals_ms"` // by member; a dropped one comes with the release
}

// A Node has its traffic without multicast, and without what top itself causes on its own links.
type Node struct {
	ID       string  `json:"id"`
	Name     string  `json:"name"`
	State    string  `json:"state"` // up, silent, gone or absent
	Error    string  `json:"error,omitempty"`
	Addr     string  `json:"addr"`
	Peers    int     `json:"peers"`
	Trip     float64 `json:"round_trip_ms"` // the longest to a peer
	Sent     float64 `json:"sent_per_s"`
	Received float64 `json:"received_per_s"`
	Queued   int64   `json:"queued"`
	Lost     uint64  `json:"lost"`
}

// An Object is a master, and the replica that is furthest behind it.
type Object struct {
	Name     string  `json:"name"`
	Master   string  `json:"master"`
	Version  uint64  `json:"version"`
	Rate     float64 `json:"commits_per_s"`
	Size     int64   `json:"size"`
	Replicas int     `json:"replicas"`
	Lag      uint64  `json:"lag"`
	Furthest string  `json:"furthest"`
	Failover

	named    bool
	replicas []object.ReplicaInfo
}

// A Group is one node's part in a multicast group.
type Group struct {
	Node      string  `json:"node"`
	Address   string  `json:"address"`
	Sent      float64 `json:"sent_per_s"`
	Received  float64 `json:"received_per_s"`
	Repairs   float64 `json:"repairs_per_s"`
	Asked     float64 `json:"asked_per_s"`
	Evictions uint64  `json:"evictions"`
	Slowest   string  `json:"slowest"`
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
