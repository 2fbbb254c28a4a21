package co_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

// startWithFlags returns the first error of the flags or of Start.
func startWithFlags(t *testing.T, cfg co.Config, args ...string) (*co.Node, error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	cfg.RegisterFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	n, err := co.Start(t.Context(), cfg)
	if err == nil {
		t.Cleanup(func() { _ = n.Close() })
	}
	return n, err
}

func TestAdvertise(t *testing.T) {
	first, err := startWithFlags(t, co.Config{})
	if err != nil {
		t.Fatal(err)
	}
	port := strings.TrimPrefix(first.Addr(), "tcp://127.0.0.1:")
	_ = first.Close()
	for args, want := range map[string]string{
		"-co-advertise gate.invalid":              "[tcp://gate.invalid:P quic://gate.invalid:P]",
		"-co-advertise 2001:db8::1,[2001:db8::2]": "[tcp://[2001:db8::1]:P tcp://[2001:db8::2]:P quic://[2001:db8::1]:P",
		"-co-advertise gate.invalid:14242":        "[tcp://gate.invalid:14242 quic://127.0.0.1:P]",
		"-co-advertise quic://gate.invalid":       "[tcp://127.0.0.1:P quic://gate.invalid:P]",
		"-co-advertise rdma://gate.invalid:1":     "needs an address in -co-listen",
		"-co-advertise 0.0.0.0":                   "names no host",
		"-co-advertise unix:///x":                 "names no host",
		"-co-ports 9-1":                           `"9-1" is not a range of ports`,
		"-co-ports 1-70000":                       "is not a range of ports",
	} {
		listen := []string{"tcp://127.0.0.1:" + port, "quic://127.0.0.1:" + port}
		n, err := startWithFlags(t, co.Config{Listen: listen}, strings.Fields(args)...)
		got := fmt.Sprint(err)
		if errors.Is(err, syscall.EADDRINUSE) {
			t.Skip("another process has taken the port")
		} else if err == nil {
			got = fmt.Sprint(n.Addrs())
			if err := errors.Join(n.Unlisten(n.Addr()), n.Close()); err != nil {
				t.Error(err)
			}
		}
		if !strings.Contains(got, strings.ReplaceAll(want, ":P", ":"+port)) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestEveryPortIsPickedFromTheRange(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	first := taken.Addr().(*net.TCPAddr).Port
	if _, err := startWithFlags(t, co.Config{}, "-co-ports", fmt.Sprint(first)); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("no port from %d to %[1]d is free", first)) {
		t.Errorf("with its one port taken: %v", err)
	}
	group, _ := connection.Parse(conntest.Group(t))
	group.Port = 0
	ports := connection.PortRange{First: 9000, Last: 9099}
	n, err := startWithFlags(t, co.Config{Ports: ports, Listen: []string{"tcp://127.0.0.1:0", "tcp://127.0.0.1:0", "quic://127.0.0.1:0", group.String()}})
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range append(n.Addrs(), n.Stats().Groups[0].Addr) {
		if d, _ := connection.Parse(a); d.Port < ports.First || d.Port > ports.Last {
			t.Errorf("it listens on %s", a)
		}
	}
}

func TestASecretFileWithMoreThanTheSecretIsNamed(t *testing.T) {
	quiet := slog.New(slog.DiscardHandler)
	hub, err := startWithFlags(t, co.Config{Secret: conntest.Secret, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	for form, want := range map[string]string{
		"# the wall's\n%s\n": "a comment", "%s # the wall's": "a comment", `"%s"`: "quotes", "'%s'\r\n": "quotes",
		"CO_SECRET=%s": "a variable's name", "export CO_SECRET='%s'": "a variable's name", "%s\nold": "several lines", "%s\u200b": "invisible",
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, fmt.Appendf(nil, form, conntest.Secret), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := startWithFlags(t, co.Config{Join: []string{hub.Addr()}}, "-co-secret-file", path)
		if text := fmt.Sprint(err); !strings.Contains(text, "this end's secret has "+want) || strings.Contains(text, conntest.Secret) {
			t.Errorf("%q: %v", form, err)
		}
	}
}
