package connection

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/collage/collage/internal/transport/traits"
)

// A Transport makes the connections for one kind of address.
//
// It returns plain streams: Dial and Listen check the configuration and the off-host rule
// first, and put TLS on top. One that encrypts and authenticates by itself, according to
// the Config, says so with a further method:
//
//	SecuresItself() bool
type Transport interface {
	Dial(ctx context.Context, d Description, cfg Config) (Connection, error)
	Listen(ctx context.Context, d Description, cfg Config) (Listener, error)
}

var registry = struct {
	sync.RWMutex
	transports map[string]Transport
}{transports: map[string]Transport{
	"tcp":  tcpTransport{},
	"quic": quicTransport{},
	"unix": unixTransport{},
	"shm":  shmTransport{},
	"pipe": &pipeTransport{listeners: map[string]*pipeListener{}},
}}

var schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]*$`)

// Register makes t serve the addresses that begin with name://. It is meant for an init
// function, and panics if t is nil, or name is taken or no URL scheme.
func Register(name string, t Transport) {
	name, _ = transportName(name)
	registry.Lock()
	defer registry.Unlock()
	switch {
	case t == nil:
		panic(fmt.Sprintf("connection: transport %q is nil", name))
	case !schemeName.MatchString(name):
		panic(fmt.Sprintf("connection: transport name %q is not a URL scheme", name))
	case registry.transports[name] != nil:
		panic(fmt.Sprintf("connection: transport %q is registered twice", name))
	}
	registry.transports[name] = t
}

func registered(name string) Transport {
	registry.RLock()
	defer registry.RUnlock()
	return registry.transports[name]
}

// transportNames lists all that Parse accepts.
func transportNames() string {
	registry.RLock()
	defer registry.RUnlock()
	names := slices.Collect(maps.Keys(registry.transports))
	for name := range traits.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func lookUp(name string) (Transport, error) {
	if t := registered(name); t != nil {
		return t, nil
	}
	if path := traits.Of(name).Import; path != "" {
		return nil, missingError(fmt.Sprintf("transport %s is not in this program: add import _ %q", name, path))
	}
	return nil, missingError("transport " + name + " is not registered in this program")
}

// A missingError is about a transport that no later try will find.
type missingError string

func (e missingError) Error() string { return string(e) }
func (missingError) Unwrap() error   { return errors.ErrUnsupported }

func securesItself(t Transport) bool {
	s, ok := t.(interface{ SecuresItself() bool })
	return ok && s.SecuresItself()
}
