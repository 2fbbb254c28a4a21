package gateway

import (
	"reflect"
	"strconv"
	"strings"
)

// An operation is one of a JSON Patch (RFC 6902).
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value *any   `json:"value,omitempty"`
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// The bytes that an operation and a number take, roughly.
const operationSize, numberSize = 36, 8

type differ struct {
	patch []operation
	cost  int // the patch's bytes
	path  []byte
}

// diff compares two results of plain.Convert. It replaces a list or an object whole where that is shorter.
func diff(from, to any) []operation {
	var d differ
	d.compare(from, to)
	return d.patch
}

func (d *differ) compare(from, to any) {
	operations, cost := len(d.patch), d.cost
	switch to := to.(type) {
	case map[string]any:
		if from, ok := from.(map[string]any); ok {
			d.compareObjects(from, to)
		} else {
			d.emit("replace", to)
		}
	case []any:
		if from, ok := from.([]any); ok {
			d.compareLists(from, to)
		} else {
			d.emit("replace", to)
		}
	default:
		if !reflect.DeepEqual(from, to) {
			d.emit("replace", to)
		}
	}
	if spent := d.cost - cost; len(d.patch) > operations+1 && operationSize+len(d.path)+size(to, spent) < spent {
		d.patch, d.cost = d.patch[:operations], cost
		d.emit("replace", to)
	}
}

func (d *differ) compareObjects(from, to map[string]any) {
	here := len(d.path)
	enter := func(key string) { d.path = append(append(d.path[:here], '/'), pointerEscapes.Replace(key)...) }
	for key, value := range to {
		enter(key)
		if old, ok := from[key]; ok {
			d.compare(old, value)
		} else {
			d.emit("add", value)
		}
	}
	for key := range from {
		if _, ok := to[key]; !ok {
			enter(key)
			d.emit("remove", nil)
		}
	}
	d.path = d.path[:here]
}

func (d *differ) compareLists(from, to []any) {
	here := len(d.path)
	enter := func(i int) { d.path = strconv.AppendInt(append(d.path[:here], '/'), int64(i), 10) }
	for i, item := range to {
		if enter(i); i < len(from) {
			d.compare(from[i], item)
		} else {
			d.emit("add", item)
		}
	}
	for i := len(from) - 1; i >= len(to); i-- {
		enter(i)
		d.emit("remove", nil)
	}
	d.path = d.path[:here]
}

func (d *differ) emit(op string, value any) {
	o := operation{Op: op, Path: string(d.path)}
	if op != "remove" {
		o.Value = &value
	}
	d.patch = append(d.patch, o)
	d.cost += operationSize + len(d.path) + size(value, 1<<30)
}

// size estimates the bytes of v as JSON, and stops counting beyond the limit.
func size(v any, limit int) int {
	n := 2
	switch v := v.(type) {
	case string:
		n += len(v)
	case []any:
		for i := 0; i < len(v) && n <= limit; i++ {
			n += size(v[i], limit-n)
		}
	case map[string]any:
		for key, value := range v {
			if n += len(key) + 4 + size(value, limit-n); n > limit {
				break
			}
		}
	default:
		n = numberSize
	}
	return n
}
