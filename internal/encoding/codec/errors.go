package codec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var (
	// ErrType reports an encoded value that the Go type can't hold.
	ErrType = errors.New("value does not fit its type")
	// ErrCorrupt reports malformed bytes.
	ErrCorrupt = errors.New("malformed encoding")

	errEncode = errors.New("cannot encode")
)

// A fault gathers the path to the field at fault on its way up, so success pays nothing for it.
type fault struct {
	class error
	cause error
	path  []string // innermost first
}

func (f *fault) Error() string {
	path := slices.Clone(f.path)
	slices.Reverse(path)
	if len(path) > 16 {
		path = slices.Replace(path, 8, len(path)-8, "…")
	}
	if len(path) == 0 {
		return fmt.Sprintf("%v: %v", f.class, f.cause)
	}
	return fmt.Sprintf("%v: %s: %v", f.class, strings.Join(path, ""), f.cause)
}

func (f *fault) Unwrap() []error { return []error{f.class, f.cause} }

func misfit(format string, args ...any) error {
	return &fault{class: ErrType, cause: fmt.Errorf(format, args...)}
}

func corrupt(format string, args ...any) error {
	return &fault{class: ErrCorrupt, cause: fmt.Errorf(format, args...)}
}

func refuse(format string, args ...any) error {
	return &fault{class: errEncode, cause: fmt.Errorf(format, args...)}
}

func mismatch(t token, p *Plan) error { return misfit("got %v, want %v", t.kind, p.typ) }

// diverged reports a difference that was made from another state than the one at hand.
func diverged(what string) error {
	return misfit("%s; was the value changed locally?", what)
}

func at(err error, step string) error {
	var f *fault
	if errors.As(err, &f) {
		f.path = append(f.path, step)
	}
	return err
}

func atField(err error, f *field) error { return at(err, "."+f.goName) }
func atIndex(err error, i int) error    { return at(err, "["+strconv.Itoa(i)+"]") }
func atKey(err error, key []byte) error { return at(err, "["+describeKey(key)+"]") }

// blame completes an error's path with the name of the outermost type.
func (p *Plan) blame(err error) error {
	if err == nil {
		return nil
	}
	return at(err, rootName(p.typ))
}

// describeKey renders an encoded key, which may come from a peer, as short and harmless text.
func describeKey(key []byte) string {
	r := reader{key}
	switch t := r.next(); t.kind {
	case wireString:
		return fmt.Sprintf("%.64q", r.take(t.n))
	case wireBool, wireUint, wireInt, wireFloat32, wireFloat64:
		return fmt.Sprint(t.scalar())
	default:
		return fmt.Sprintf("%#.32x", key)
	}
}
