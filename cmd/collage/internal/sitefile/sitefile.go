// Package sitefile reads the TOML file that describes an installation.
package sitefile

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/launch"
	"github.com/collage/collage/connection"
)

// A Site is a file that has been checked.
type Site struct {
	Dir       string                 // the file's, in which its commands run
	Address   connection.Description // the launcher's
	Flags     map[string]string      // of the collage command, by name
	SSH       []string
	Env       []string
	Processes []launch.Process

	places func(key string) string
}

// Names lists the nodes to expect.
func (s *Site) Names() (names []string) {
	for _, p := range s.Processes {
		names = append(names, p.Name)
	}
	return names
}

// OnLoopback reports whether the whole site is on this host.
func (s *Site) OnLoopback() bool {
	ip, _ := netip.ParseAddr(s.Address.Host)
	return s.Address.Host == "localhost" || ip.IsLoopback()
}

// Read gives all of a file's mistakes, each with its line and key.
func Read(path string) (*Site, error) {
	top, err := parse(path)
	if err != nil {
		return nil, err
	}
	s := &Site{Flags: map[string]string{}}
	if s.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	s.readAddress(top)
	s.readFlags(top)
	s.SSH, s.Env = top.command("ssh"), top.variables()
	group, restart := readMulticast(top), readRestart(top, launch.OnFailure)
	for _, t := range top.tables("process") {
		s.Processes = append(s.Processes, s.readProcess(t, group, restart))
	}
	if len(s.Processes) == 0 {
		top.fail("process", "the file needs at least one [[process]]")
	}
	top.refuseOthers()
	return s, top.file.err()
}

func (s *Site) readAddress(t *table) {
	var err error
	s.Address, err = connection.Parse(t.text("address"))
	if err != nil || s.Address.Transport != "tcp" || s.Address.Host == "" || s.Address.Port == 0 {
		t.fail("address", `want the host and port at which the launcher is reached, as in "head:4242"`)
		s.Address = connection.Description{}
	}
	s.Flags["join"] = s.Address.String()
}

// readFlags takes the keys that stand for flags, and has the node's flags check them.
func (s *Site) readFlags(t *table) {
	check := flag.NewFlagSet("", flag.ContinueOnError)
	check.SetOutput(io.Discard)
	new(co.Config).RegisterFlags(check)
	for _, key := range []string{"ports", "peer-timeout", "secret-overlap", "secret-file", "metrics", "announce", "announce-interface"} {
		text := t.text(key)
		if text == "" {
			continue
		}
		if key == "secret-file" && !filepath.IsAbs(text) {
			text = filepath.Join(s.Dir, text)
		}
		// A command may have the secret from elsewhere, so that file is read later.
		if s.Flags[key] = text; check.Lookup("co-"+key) != nil && key != "secret-file" {
			if err := check.Set("co-"+key, text); err != nil {
				t.fail(key, "%v", err)
			}
		}
	}
	for _, key := range []string{"insecure", "devices"} {
		if t.isTrue(key) {
			s.Flags[key] = "true"
		}
	}
	if s.Address.Host != "" && !s.OnLoopback() && s.Flags["secret-file"] == "" && s.Flags["insecure"] == "" {
		t.fail("secret-file", "an address off this host needs it (collage keygen FILE makes one), or insecure = true")
	}
	s.places = t.place
}

func readMulticast(t *table) string {
	text := t.text("multicast")
	if d, err := connection.Parse(text); text != "" && err != nil {
		t.fail("multicast", "%v", err)
	} else if text != "" && d.Transport != "rsp" {
		t.fail("multicast", `want a multicast group, as in "rsp://239.255.42.43:4243?interface=eth0"`)
	}
	return text
}

var restarts = map[string]launch.Restart{"on-failure": launch.OnFailure, "always": launch.Always, "never": launch.Never}

func readRestart(t *table, usual launch.Restart) launch.Restart {
	text := t.text("restart")
	restart, known := restarts[text]
	if text == "" {
		return usual
	} else if !known {
		t.fail("restart", "%q is none of %s", text, strings.Join(slices.Sorted(maps.Keys(restarts)), ", "))
	}
	return restart
}

func (s *Site) readProcess(t *table, group string, restart launch.Restart) launch.Process {
	p := launch.Process{
		Name: t.text("name"), Host: t.text("host"), Command: t.command("command"), Env: t.variables(),
		Multicast: cmp.Or(readMulticast(t), group), Restart: readRestart(t, restart),
	}
	some := []string{"true"}
	t.check("name", launch.Process{Name: p.Name, Command: some}.Check())
	t.check("host", launch.Process{Name: "x", Host: p.Host, Command: some}.Check())
	t.check("command", launch.Process{Name: "x", Command: p.Command}.Check())
	if slices.Contains(s.Names(), p.Name) {
		t.fail("name", "an earlier process is named %q too", p.Name)
	}
	if own, _ := os.Hostname(); s.OnLoopback() && !slices.Contains([]string{"", "localhost", strings.ToLower(own)}, strings.ToLower(p.Host)) {
		t.check("host", errors.New("another host can't reach the address, which is on loopback"))
	}
	t.refuseOthers()
	return p
}

// Blame gives err the place of a key at the top of the file.
func (s *Site) Blame(key string, err error) error { return fmt.Errorf("%s: %w", s.places(key), err) }
