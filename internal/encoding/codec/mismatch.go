package codec

import (
	"reflect"
	"slices"
	"strings"
)

// Bounds on what one message has reported, as a peer chooses the names.
const (
	maxMismatches   = 64
	maxMismatchName = 128
)

// A Mismatch is a field that only one side has.
type Mismatch struct {
	Type  reflect.Type // the replica's struct
	Field string
	Sent  bool // it is the master that has it
}

// unknownField handles a field that was sent, and that p lacks.
func (d *decoder) unknownField(p *Plan, name []byte) error {
	if d.Strict {
		return misfit("the master has the field %.64q, which %v lacks (Strict)", name, p.typ)
	}
	d.report(Mismatch{p.typ, view(name[:min(len(name), maxMismatchName)]), true})
	return nil
}

// absentField handles a field that was not sent, and reports whether it keeps what it holds.
// One with omitempty is taken to be zero, as nothing tells that from a master that lacks it.
func (d *decoder) absentField(p *Plan, f *field) (keep bool, err error) {
	switch {
	case f.omitEmpty:
		return false, nil
	case d.Strict:
		return false, misfit("%v has the field %s, which the master lacks, or leaves out by omitempty (Strict)", p.typ, f.goName)
	default:
		d.report(Mismatch{p.typ, f.goName, false})
		return d.KeepDefaults, nil
	}
}

func (d *decoder) report(m Mismatch) {
	if (d.Observer != nil || d.KeepDefaults) && len(d.mismatches) < maxMismatches && !slices.Contains(d.mismatches, m) {
		m.Field = strings.Clone(m.Field)
		d.mismatches = append(d.mismatches, m)
	}
}
