package directory

import (
	"errors"
	"fmt"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

const (
	// maxClaimBytes bounds the claims that a node keeps for others. One for a name that it uses is always kept.
	maxClaimBytes   = 16 << 20
	claimOverhead   = 128
	claimsPerNotice = 512
)

// ErrEpochWithoutName is a mistake in a master's options.
var ErrEpochWithoutName = errors.New("an Epoch ranks the masters of one name, so it needs a Name")

// A Claim is the highest epoch that a name is known to have had. Each node passes on what is news to it, and
// never forgets it. So a master hears of its successor by any way that there is.
type Claim struct {
	Epoch uint64
	Start uint64 // the position at which that master took over
}

// A Watch waits for a name's epoch to rise.
type Watch struct {
	dir        *Directory
	name       string
	epoch      uint64
	superseded func(err error)
}

func errSuperseded(name string, by, epoch uint64) error {
	return fmt.Errorf("%w: %q has had a master of epoch %d, and this one has epoch %d", fault.ErrSuperseded, name, by, epoch)
}

// Claim returns what is known of a name.
func (d *Directory) Claim(name string) Claim {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.claims[name]
}

// CheckEpoch refuses one that would not supersede all masters of a name.
func (d *Directory) CheckEpoch(name string, epoch uint64) error {
	if known := d.Claim(name).Epoch; epoch <= known {
		return fmt.Errorf("%w: the epoch %d is not above %d, which the name has had", fault.ErrSuperseded, epoch, known)
	}
	return nil
}

// Raise claims an epoch for a name that has no entry. The caller holds no lock.
func (d *Directory) Raise(name string, epoch uint64) {
	d.mu.Lock()
	defer d.unlock()
	d.spread(nil, name, Claim{Epoch: epoch})
}

// Watch has superseded called once, under no lock, when the name is claimed above epoch.
// If it has been, that is the error.
func (d *Directory) Watch(name string, epoch uint64, superseded func(err error)) (*Watch, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.claims[name].Epoch; known > epoch {
		return nil, errSuperseded(name, known, epoch)
	}
	w := &Watch{d, name, epoch, superseded}
	add(d.epochWatches, name, w)
	return w, nil
}

// Stop does nothing if w is nil. A call that is under way may still come.
func (w *Watch) Stop() {
	if w != nil {
		w.dir.mu.Lock()
		defer w.dir.mu.Unlock()
		remove(w.dir.epochWatches, w.name, w)
	}
}

func (d *Directory) isSuperseded(e Entry) bool { return e.Epoch < d.claims[e.Name].Epoch }

// unlock then tells those whom a claim has superseded.
func (d *Directory) unlock() {
	losers := d.losers
	d.losers = nil
	d.mu.Unlock()
	for _, tell := range losers {
		tell()
	}
}

// learn reports whether c is news. The caller ends with unlock.
func (d *Directory) learn(name string, c Claim, own bool) bool {
	known, ok := d.claims[name]
	local, published := d.byID[d.byName[name]]
	switch {
	case c.Epoch <= known.Epoch:
		return false
	case !ok && d.claimBytes >= maxClaimBytes && !own && !published && d.epochWatches[name] == nil:
		return false
	case !ok:
		d.claimBytes += len(name) + claimOverhead
	}
	d.claims[name] = c
	if published && local.Epoch < c.Epoch {
		d.withdraw(local.Entry)
		d.losers = append(d.losers, func() { local.owner.Superseded(errSuperseded(name, c.Epoch, local.Epoch)) })
	}
	for w := range d.epochWatches[name] {
		if w.epoch < c.Epoch {
			remove(d.epochWatches, name, w)
			d.losers = append(d.losers, func() { w.superseded(errSuperseded(name, c.Epoch, w.epoch)) })
		}
	}
	return true
}

// spread learns a claim, and passes it on if it is news. From is nil for this node's own.
func (d *Directory) spread(from *peer, name string, c Claim) {
	if d.learn(name, c, from == nil) {
		d.tell(d.linked(), from, []string{name})
	}
}

// tell sends claims ahead of what is queued, so that a peer has them before any answer that they bear on.
func (d *Directory) tell(peers []*peer, except *peer, names []string) {
	f := d.scratch.fields[:0].Count(len(names))
	for _, name := range names {
		f = f.Text(name).Uint(d.claims[name].Epoch).Uint(d.claims[name].Start)
	}
	d.scratch.fields = f
	for _, p := range peers {
		if p != except && p.link.Supports(wire.FeatureFailover) {
			p.link.Urgent(kindClaims, f)
		}
	}
}

func (d *Directory) tellAll(p *peer) {
	names := make([]string, 0, min(len(d.claims), claimsPerNotice))
	left := len(d.claims)
	for name := range d.claims {
		if names, left = append(names, name), left-1; len(names) == claimsPerNotice || left == 0 {
			d.tell([]*peer{p}, nil, names)
			names = names[:0]
		}
	}
}

func (d *Directory) onClaims(from *peer, r *wire.Reader) {
	var news []string
	for range r.Below(claimsPerNotice + 1) {
		name, c := r.Text(), Claim{r.Uint(), r.Uint()}
		if r.Err() == nil && CheckName(name) == nil && d.learn(name, c, false) {
			news = append(news, name)
		}
	}
	if news != nil {
		d.tell(d.linked(), from, news)
	}
}
