package co

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/flagtext"
	"github.com/collage/collage/internal/transport/netif"
)

// RegisterFlags adds -co-listen, -co-join, -co-name and the rest to fs. A flag overrides its
// variable (CO_LISTEN, CO_JOIN and so on), which overrides what c holds now. The secret comes
// from CO_SECRET or -co-secret-file, and never from the command line.
// A variable that can't be read is reported by [Start].
func (c *Config) RegisterFlags(fs *flag.FlagSet) {
	if secret := os.Getenv("CO_SECRET"); secret != "" {
		c.Secret = strings.TrimSpace(secret)
	}
	for _, s := range []*setting{
		{name: "listen", usage: "`addresses` to listen on, separated by commas", set: addresses(&c.Listen, connection.Parse), shown: strings.Join(c.Listen, ",")},
		{name: "advertise", usage: "hosts or `addresses` that peers are told in place of those", set: addresses(&c.Advertise, parseAdvertised), shown: strings.Join(c.Advertise, ",")},
		{name: "ports", usage: "`range` from which the node picks its ports, such as 4300-4399", set: parsed(&c.Ports, parsePorts)},
		{name: "join", usage: "`addresses` of nodes to join, separated by commas", set: addresses(&c.Join, connection.Parse), shown: strings.Join(c.Join, ",")},
		{name: "name", usage: "this node's `name`", set: parsed(&c.Name, func(s string) (string, error) { return s, nil }), shown: c.Name},
		{name: "labels", usage: "`key=value` pairs that peers see, separated by commas", set: c.addLabels},
		{name: "secret-file", usage: "`file` that holds the cluster's secret, in place of CO_SECRET", set: c.setSecretFile},
		{name: "secret-overlap", usage: "`time` for which a secret that was replaced is still accepted, such as 10m", set: parsed(&c.SecretOverlap, parseTimeout)},
		{name: "insecure", usage: "allow other hosts without a secret", set: parsed(&c.Insecure, parseBool), boolean: true},
		{name: "peer-timeout", usage: "`silence` after which a peer is lost, such as 5s", set: parsed(&c.PeerTimeout, parseTimeout)},
		{name: "spin", usage: "`time` that a waiter polls before it sleeps; negative for never", set: parsed(&c.Spin, time.ParseDuration)},
		{name: "no-shared-memory", usage: "keep links on this host on the transport that was dialled", set: parsed(&c.NoSharedMemory, parseBool), boolean: true},
		{name: "max-message", usage: "`size` of the largest message, such as 4GiB", set: parsed(&c.Limits.Message, flagtext.ParseSize)},
		{name: "max-queue", usage: "`size` of what may be unsent to one peer", set: parsed(&c.Limits.Queue, flagtext.ParseSize)},
		{name: "max-backlog", usage: "`size` of what one replica may have unsynced", set: parsed(&c.Limits.Backlog, flagtext.ParseSize)},
		{name: "max-cache", usage: "`size` of the snapshots kept for later maps", set: parsed(&c.Limits.Cache, flagtext.ParseSize)},
	} {
		s.config = c
		variable := "CO_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
		if text := os.Getenv(variable); text != "" {
			s.shown = text
			if err := s.set(text, false); err != nil {
				c.environment = append(c.environment, flagError{s.name, fmt.Errorf("%s: %w", variable, err)})
			}
		}
		fs.Var(s, "co-"+s.name, s.usage+" ($"+variable+")")
	}
	c.insecureFlag = fs.Lookup("co-insecure")
}

// reword makes an error name the program's flags, if it has them. The collage command renames them.
func (c *Config) reword(err error) error {
	switch {
	case c.insecureFlag == nil:
		return err
	case c.insecureFlag.Name == "insecure":
		return flagtext.Error(err, flagtext.Command)
	}
	return flagtext.Error(err, flagtext.Program)
}

type flagError struct {
	name string
	err  error
}

// A setting is a flag with a variable behind it. The flag's second use is told so, and a list then grows.
type setting struct {
	config      *Config
	name, usage string
	set         func(text string, again bool) error
	shown       string
	boolean     bool
	given       bool
}

func (s *setting) String() string   { return s.shown }
func (s *setting) IsBoolFlag() bool { return s.boolean }

func (s *setting) Set(text string) error {
	if err := s.set(text, s.given); err != nil {
		return err
	}
	s.given, s.shown = true, text
	s.config.environment = slices.DeleteFunc(s.config.environment, func(e flagError) bool { return e.name == s.name })
	return nil
}

func parsed[T any](field *T, parse func(string) (T, error)) func(string, bool) error {
	return func(text string, _ bool) error {
		v, err := parse(strings.TrimSpace(text))
		if err == nil {
			*field = v
		}
		return err
	}
}

func splitList(text string) []string {
	var list []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

func addresses(field *[]string, parse func(string) (connection.Description, error)) func(string, bool) error {
	return func(text string, again bool) error {
		list := splitList(text)
		for _, a := range list {
			if _, err := parse(a); err != nil {
				return err
			}
		}
		if again {
			list = append(*field, list...)
		}
		*field = list
		return nil
	}
}

func (c *Config) addLabels(text string, _ bool) error {
	labels := map[string]string{}
	maps.Copy(labels, c.Labels)
	for _, pair := range splitList(text) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return fmt.Errorf("label %q is not of the form key=value", pair)
		}
		labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	c.Labels = labels
	return nil
}

func (c *Config) setSecretFile(path string, _ bool) error {
	path = strings.TrimSpace(path)
	secret, err := readSecret(path)
	if err == nil {
		c.Secret = secret
		path, _ = filepath.Abs(path) // without it, the file is not followed
		c.secretFile = secretFile{path, secret}
	}
	return err
}

func parsePorts(text string) (r connection.PortRange, err error) {
	first, last, both := strings.Cut(strings.Replace(text, ":", "-", 1), "-") // iptables has a colon
	if !both {
		last = first
	}
	r.First, _ = strconv.Atoi(strings.TrimSpace(first))
	r.Last, _ = strconv.Atoi(strings.TrimSpace(last))
	if r.First == 0 || netif.CheckPorts(r.First, r.Last) != nil {
		return r, fmt.Errorf("%q is not a range of ports, such as 4300-4399", text)
	}
	return r, nil
}

func parseBool(text string) (bool, error) {
	v, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return v, nil
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err == nil && d < 0 {
		err = errors.New("a timeout can't be negative")
	}
	return d, err
}
