package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

// Failover is what a listing says of a master's rank and its successors.
type Failover struct {
	Epoch    uint64    `json:"epoch"`
	Standbys []Standby `json:"standbys"`
	Conflict bool      `json:"conflict"` // another master has the same name and epoch
}

// A Standby lags by versions of an object, or by rounds of a barrier.
type Standby struct {
	Node   string `json:"node"`
	Lag    uint64 `json:"lag"`
	Silent bool   `json:"silent"`
}

// ObjectFailover leaves Conflict to Masters.
func ObjectFailover(info object.Info) Failover {
	f := Failover{Epoch: info.Epoch, Standbys: []Standby{}}
	for _, r := range info.Replicas {
		if r.Standby {
			f.Standbys = append(f.Standbys, Standby{r.Name, r.Lag, r.Silent})
		}
	}
	return f
}

// BarrierFailover leaves Conflict to Masters.
func BarrierFailover(status barrier.Status) Failover {
	f := Failover{Epoch: status.Epoch, Standbys: []Standby{}}
	for _, s := range status.Standbys {
		f.Standbys = append(f.Standbys, Standby{s.Name, s.Lag, s.Silent})
	}
	return f
}

// Tells reports whether it is worth its columns.
func (f Failover) Tells() bool { return f.Epoch > 0 || len(f.Standbys) > 0 || f.Conflict }

// Cells are those under EPOCH and STANDBYS.
func (f Failover) Cells() (epoch, standbys string) {
	if epoch = fmt.Sprint(f.Epoch); f.Conflict {
		epoch += " (conflict)"
	}
	var names []string
	for _, s := range f.Standbys {
		if s.Silent {
			names = append(names, fmt.Sprintf("%s (silent)", s.Node))
		} else {
			names = append(names, fmt.Sprintf("%s (%d behind)", s.Node, s.Lag))
		}
	}
	return epoch, cmp.Or(strings.Join(names, ", "), "-")
}

// Masters finds those that have one name and one epoch, so that neither gives way.
type Masters map[rank][]*Failover

type rank struct {
	name  string
	epoch uint64
}

// Add marks f, and those that were added before, if they conflict. One without a name never does.
func (m Masters) Add(name string, f *Failover) {
	if name == "" {
		return
	}
	key := rank{name, f.Epoch}
	if m[key] = append(m[key], f); len(m[key]) > 1 {
		f.Conflict, m[key][0].Conflict = true, true
	}
}
