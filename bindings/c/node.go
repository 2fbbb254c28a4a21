package main

// #include "private.h"
import "C"

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/codec"
)

type node struct {
	scope
	*co.Node
	commands commandNames
}

func (*node) kind() string { return "node" }

func (n *node) close() error {
	n.end(n.kind())
	return n.Close()
}

func findNode(h C.collage_node) *node {
	n := find[*node](h.id)
	n.check()
	return n
}

var environment sync.Mutex

// readEnvironment takes over the program's CO_ variables, of which Go has a copy from when the library was loaded.
func readEnvironment() {
	now := map[string]string{}
	for _, entry := range texts(C.process_environment()) {
		name, text, _ := strings.Cut(entry, "=")
		now[name] = text
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, set := now[name]; !set && strings.HasPrefix(name, "CO_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, text := range now {
		if strings.HasPrefix(name, "CO_") && os.Getenv(name) != text {
			_ = os.Setenv(name, text)
		}
	}
}

func configure(settings []string) (*co.Config, error) {
	environment.Lock()
	defer environment.Unlock()
	readEnvironment()
	cfg, flags := new(co.Config), flag.NewFlagSet("", flag.ContinueOnError)
	cfg.RegisterFlags(flags)
	for _, setting := range settings {
		name, text, hasText := strings.Cut(setting, "=")
		name = strings.TrimPrefix(strings.TrimLeft(name, "-"), "co-")
		f := flags.Lookup("co-" + name)
		switch {
		case name == "secret" && hasText:
			cfg.Secret = strings.TrimSpace(text)
			continue
		case f == nil:
			var known []string
			flags.VisitAll(func(f *flag.Flag) { known = append(known, strings.TrimPrefix(f.Name, "co-")) })
			return nil, fmt.Errorf("%w: a node has no setting %.20q, but %s and secret", errInvalid, name, strings.Join(known, ", "))
		case hasText:
		case f.Value.(interface{ IsBoolFlag() bool }).IsBoolFlag():
			text = "true"
		default:
			return nil, fmt.Errorf("%w: the setting %s needs a value, as in %[2]s=VALUE", errInvalid, name)
		}
		if err := f.Value.Set(text); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", errInvalid, name, err)
		}
	}
	return cfg, nil
}

//export collage_node_start
func collage_node_start(settings *C.const_text, timeout C.int, out *C.collage_node) C.collage_status {
	return export(func() error {
		need(out, "node")
		cfg, err := configure(texts((**C.char)(settings)))
		if err != nil {
			return err
		}
		n := &node{scope: newScope(context.Background())}
		if err := n.wait(timeout, func(ctx context.Context) (err error) { n.Node, err = co.Start(ctx, *cfg); return err }); err != nil {
			return err
		}
		out.id = newHandle(n)
		return nil
	})
}

//export collage_node_describe
func collage_node_describe(h C.collage_node, into C.collage_value) C.collage_status {
	type peer struct {
		Name, ID, Addr string
		Labels         map[string]string
	}
	return export(func() error {
		n := findNode(h)
		description := struct {
			Name, ID, Addr string
			Peers          []peer
		}{n.Name(), n.ID().String(), n.Addr(), []peer{}}
		for _, p := range n.Peers() {
			description.Peers = append(description.Peers, peer{p.Name(), p.ID().String(), p.Addr(), p.Labels()})
		}
		v := find[*value](into.id)
		defer v.reserve(replacing)()
		return codec.Transcode(&v.Root, &description)
	})
}

//export collage_node_close
func collage_node_close(h C.collage_node) C.collage_status { return closeHandle[*node](h.id) }
