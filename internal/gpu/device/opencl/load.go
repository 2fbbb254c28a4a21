//go:build (linux || darwin || windows) && !android && (amd64 || arm64)

package opencl

import (
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"
)

// load binds the system's OpenCL library. It returns nil if there is none.
func load() (*api, error) {
	lookup := openLibrary()
	if lookup == nil {
		return nil, nil
	}
	cl := new(api)
	for field, function := range reflect.ValueOf(cl).Elem().Fields() {
		address, err := lookup("cl" + field.Name)
		if err != nil {
			return nil, fmt.Errorf("opencl: the library has no cl%s; version 1.2 is needed: %w", field.Name, err)
		}
		purego.RegisterFunc(function.Addr().Interface(), address)
	}
	return cl, nil
}
