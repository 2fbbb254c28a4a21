//go:build (amd64 || arm64) && !android

package pmix

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/collage/collage/co/launch/internal/exchange"
)

func init() { exchange.PMIx = broadcast }

const (
	key         = "collage.root"
	typeString  = 3
	scopeGlobal = 3
)

// These mirror pmix_proc_t and pmix_value_t.
type (
	process struct {
		_    [256]byte // the namespace
		rank uint32
	}
	value struct {
		kind uint16
		text *byte
		_    [2]uintptr // the rest of the union
	}
)

// A library's functions return 0, or a status.
type library struct {
	init     func(self *process, info, n uintptr) int32
	put      func(scope uint8, key string, v *value) int32
	commit   func() int32
	fence    func(processes, count, info, n uintptr) int32
	get      func(from *process, key string, info, n uintptr, v **value) int32
	finalize func(info, n uintptr) int32
	explain  func(status int32) string
}

func load() (*library, error) {
	const name = "libpmix.so.2"
	// Open MPI may have its own, outside the loader's path.
	handle, err := purego.Dlopen(filepath.Join(os.Getenv("OMPI_LIBDIR_LOC"), name), purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		handle, err = purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	}
	if err != nil {
		return nil, err
	}
	l := new(library)
	for symbol, function := range map[string]any{
		"PMIx_Init": &l.init, "PMIx_Put": &l.put, "PMIx_Commit": &l.commit, "PMIx_Fence": &l.fence,
		"PMIx_Get": &l.get, "PMIx_Finalize": &l.finalize, "PMIx_Error_string": &l.explain,
	} {
		address, err := purego.Dlsym(handle, symbol)
		if err != nil {
			return nil, err
		}
		purego.RegisterFunc(function, address)
	}
	return l, nil
}

func broadcast(ctx context.Context, text string) (string, error) {
	l, err := load()
	if err != nil {
		return "", fmt.Errorf("load PMIx: %w", err)
	}
	// A fence waits for every rank, where ctx can't reach it.
	var got string
	done := make(chan error, 1)
	go func() { done <- l.share(text, &got) }()
	select {
	case err := <-done:
		return got, err
	case <-ctx.Done():
		return "", fmt.Errorf("not every rank has called PMIx: %w", ctx.Err())
	}
}

func (l *library) share(text string, got *string) error {
	var self process
	if status := l.init(&self, 0, 0); status != 0 {
		return fmt.Errorf("PMIx_Init: %s", l.explain(status))
	}
	defer l.finalize(0, 0) // or the launcher takes this process's end for a crash
	root, mine := self, &value{kind: typeString, text: &append([]byte(text), 0)[0]}
	root.rank = 0
	var pins runtime.Pinner
	pins.Pin(mine.text)
	defer pins.Unpin()
	var theirs *value // it is small, and is not freed: how to do so differs between versions
	for _, step := range []struct {
		name string
		call func() int32
	}{
		{"Put", func() int32 { return l.put(scopeGlobal, key, mine) }},
		{"Commit", l.commit},
		{"Fence", func() int32 { return l.fence(0, 0, 0, 0) }},
		{"Get", func() int32 { return l.get(&root, key, 0, 0, &theirs) }},
		{"Fence", func() int32 { return l.fence(0, 0, 0, 0) }}, // rank 0 stays until all have asked
	} {
		if status := step.call(); status != 0 {
			return fmt.Errorf("PMIx_%s: %s", step.name, l.explain(status))
		}
	}
	if theirs.kind != typeString {
		return fmt.Errorf("PMIx_Get gave a value of type %d", theirs.kind)
	}
	*got = unix.BytePtrToString(theirs.text)
	return nil
}
