package codec

import (
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
)

// Options say how a Replica fills its value.
type Options struct {
	Observer     Observer // may be nil
	Strict       bool     // a field that only one side has is an error
	KeepDefaults bool     // a field that the master lacks keeps what it holds
	Track        bool     // Changes are recorded
}

// An Observer hears of fields that only one side has, once for each message that shows them.
type Observer interface{ Mismatched(Mismatch) }

// A Replica takes a value through snapshots and differences. Each is applied whole or not at all,
// and no part of it is kept. It is not safe for concurrent use.
type Replica struct {
	plan    *Plan
	value   unsafe.Pointer
	options Options
	graph   *pointees // once a graph has come, unless the value is an `any`
	changes *changeLog
	spares  *Spares

	filled       bool // the value holds a version
	shared       bool // it may hold slices of the application's
	untypedGraph bool
	partial      bool
}

// Replica returns one for *v, whatever that holds.
func (p *Plan) Replica(v unsafe.Pointer, options Options) Replica {
	r := Replica{plan: p, value: v, options: options}
	if options.Track {
		r.changes = new(changeLog)
	}
	return r
}

// IsGraph reports whether a snapshot is that of a graph.
func IsGraph(snapshot []byte) bool {
	if len(snapshot) == 0 {
		return false
	}
	t, size := parse(snapshot)
	if size == 0 || t.kind != wireMap || t.n == 0 {
		return false
	}
	if _, err := validate(snapshot[size:], 0); err != nil {
		return false
	}
	_, _, ok := (&reader{snapshot[size:]}).atReference()
	return ok
}

// Hold says that the value holds its first version already.
func (r *Replica) Hold() {
	if !r.filled {
		r.filled = true
		r.changes.add([]note{{kind: Added}})
	}
}

// Altered says that other code has applied a version.
func (r *Replica) Altered() { r.changes.add([]note{{kind: Modified}}) }

// Snapshot makes the value equal to an encoded one. Where it matters what stays, in a graph and
// for Changes, it applies the difference between the two.
func (r *Replica) Snapshot(data []byte) error {
	if err := validateAll(data, MaxDepth); err != nil {
		return err
	}
	isGraph := IsGraph(data)
	if r.graph != nil && !isGraph || r.filled && r.graph == nil && isGraph && !r.plan.isAny() {
		return misfit("one snapshot is a graph, and another is not")
	}
	d := r.decoder(data)
	var err error
	if d.untypedGraph = isGraph && r.plan.isAny(); isGraph && !d.untypedGraph {
		if d.graph == nil {
			d.graph = newPointees(r.plan, r.value)
		}
		err = d.graphSnapshot()
	} else {
		err = r.plan.blame(d.snapshot(r.plan, r.value, r.filled))
	}
	return r.finish(d, err)
}

// Restart is Snapshot for that of another master, whose numbers may stand for other pointees.
// Where they fit, what stays the same keeps its address. If not, all pointees go, and others come.
func (r *Replica) Restart(data []byte) error {
	partial := r.partial
	r.partial = false
	err := r.Snapshot(data)
	if err != nil && (r.graph != nil || IsGraph(data)) {
		err = r.startAfresh(data)
	}
	if err != nil {
		r.partial = partial
	}
	return err
}

func (r *Replica) startAfresh(data []byte) error {
	fresh := r.plan.Replica(r.value, r.options)
	if err := fresh.Snapshot(data); err != nil {
		return err
	}
	if r.changes != nil {
		r.changes.add(r.removal())
		r.changes.add(fresh.changes.notes)
	}
	fresh.changes = r.changes
	*r = fresh
	return nil
}

// removal notes that all of the value has gone.
func (r *Replica) removal() (notes []note) {
	if r.graph == nil {
		return []note{{kind: Removed}}
	}
	for _, t := range r.graph.byNumber {
		if t.address != nil {
			notes = append(notes, note{owner: owner{t.number, t.plan, t.address}, kind: Removed})
		}
	}
	return notes
}

func (d *decoder) snapshot(p *Plan, v unsafe.Pointer, filled bool) error {
	if err := p.checkRelated(d.b); err != nil {
		return err
	}
	if filled && d.tracking {
		noted, data := len(d.writes), d.b
		if err := d.derive(p, v, data, nil); err != nil || d.reuse {
			return err
		}
		d.truncate(noted) // the notes stand, but a difference would write to slices in place
		d.b = data
	}
	if !filled {
		d.note(Added)
	}
	return d.value(p, v)
}

// derive applies the difference from *v to a snapshot of it.
func (d *decoder) derive(p *Plan, v unsafe.Pointer, snapshot []byte, numbers numbering) error {
	was, delta := buffer.Get(0), buffer.Get(0)
	defer was.Release()
	defer delta.Release()
	e := newEncoder(was)
	defer e.release()
	e.numbers, e.heldOnly = numbers, true
	rest := d.b
	defer func() { d.b, d.derived = rest, false }()
	if d.b = snapshot; e.value(p, v) != nil { // the application has put something there
		return d.replace(p, v)
	}
	if e.Buffer = delta; !e.compare(was.B, snapshot) {
		if p.kind != kindGroup {
			return nil
		}
		delta.B = append(appendHead(delta.B[:0], wireArray, 1), opEntries) // it may wait for members that are not there
	}
	d.b, d.derived = buffer.Clone(delta.B), true // the journal reads it
	return d.patch(p, v)
}

// Overwrite is Snapshot for a value that the application changes, whose slices may share memory at any time.
func (r *Replica) Overwrite(data []byte) error {
	r.shared = true
	return r.Snapshot(data)
}

// Patch applies a difference.
func (r *Replica) Patch(delta []byte) error { return r.patch(delta, false) }

func (r *Replica) patch(delta []byte, merging bool) error {
	if snapshot, ok := Replacement(delta); ok {
		return r.Snapshot(snapshot)
	}
	if err := validateAll(delta, MaxDepth+1); err != nil {
		return err
	}
	if r.untypedGraph {
		var err error
		if delta, err = withoutBatches(delta); err != nil {
			return err
		}
	}
	d := r.decoder(delta)
	if d.merging = merging; d.graph != nil {
		return r.finish(d, d.graphChange())
	}
	return r.finish(d, r.plan.blame(d.patch(r.plan, r.value)))
}

func (r *Replica) decoder(data []byte) *decoder {
	d := newDecoder(data)
	d.Options, d.tracking, d.graph, d.untypedGraph = r.options, r.options.Track, r.graph, r.untypedGraph
	d.reuse, d.spares = r.filled && !r.shared, r.spares
	return d
}

func (r *Replica) finish(d *decoder, err error) error {
	if err != nil {
		d.graph.rollBack()
		return d.finish(err)
	}
	r.filled, r.graph, r.untypedGraph = true, d.graph, d.untypedGraph
	r.changes.add(d.notes)
	mismatches := d.mismatches
	r.partial = r.partial || d.skippedMember || len(mismatches) > 0
	_ = d.finish(nil)
	r.graph.commit()
	for _, m := range mismatches {
		r.shared = r.shared || !m.Sent && r.options.KeepDefaults
		if r.options.Observer != nil {
			r.options.Observer.Mismatched(m)
		}
	}
	return nil
}
