package co_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/waittest"
)

var secrets = []string{rand.Text() + rand.Text(), rand.Text() + rand.Text(), rand.Text() + rand.Text()}

// withSecrets starts a node that has had these, by their indexes.
func withSecrets(t *testing.T, cfg co.Config, had ...int) *co.Node {
	t.Helper()
	cfg.Secret, cfg.Logger = secrets[had[0]], slog.New(slog.DiscardHandler)
	n, err := startWithFlags(t, cfg)
	must(t, err)
	for _, i := range had[1:] {
		must(t, n.SetSecret(t.Context(), secrets[i]))
	}
	return n
}

func TestNodesMeetIfTheyHaveASecretInCommon(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"tcp", "quic"} {
		for _, c := range []struct {
			a, b    []int
			overlap time.Duration
			meet    bool
		}{
			{[]int{0, 1}, []int{0}, 0, true},
			{[]int{0, 1}, []int{1}, 0, true},
			{[]int{0, 1}, []int{0, 1}, 0, true},
			{[]int{0, 1}, []int{1, 2}, 0, true},
			{[]int{0, 1}, []int{2}, 0, false},
			{[]int{0, 1, 2}, []int{0}, 0, false},
			{[]int{0, 1}, []int{0}, 1, false},
			{[]int{0, 1}, []int{1}, 1, true},
		} {
			for _, had := range [][2][]int{{c.a, c.b}, {c.b, c.a}} {
				cfg := co.Config{Listen: []string{transport + "://127.0.0.1:0"}, SecretOverlap: c.overlap}
				from, to := withSecrets(t, cfg, had[0]...), withSecrets(t, cfg, had[1]...)
				if _, err := from.Connect(t.Context(), to.Addr()); (err == nil) != c.meet {
					t.Errorf("%s, from %v to %v with an overlap of %v: %v", transport, had[0], had[1], c.overlap, err)
				}
			}
		}
	}
}

func TestANewSecretLosesNothingAndKeepsTheGroup(t *testing.T) {
	t.Parallel()
	group := conntest.Group(t)
	nodes := cotest.Cluster(t, 3, func(_ int, cfg *co.Config) { cfg.Secret, cfg.Listen = secrets[0], append(cfg.Listen, group) })
	count, got := co.NewCommand[int, struct{}]("count"), make(chan int, 2)
	for _, n := range nodes[1:] {
		count.Handle(n, func(_ context.Context, _ *co.Peer, i int) (struct{}, error) { got <- i; return struct{}{}, nil })
	}
	sent := 0
	sendUntil := func(what string, done func() bool) {
		waittest.Eventually(t, what, func() bool {
			sent++
			must(t, count.Send(t.Context(), sent, nodes[0].Peers()...))
			if a, b := <-got, <-got; a != sent || b != sent {
				t.Fatalf("got %d and %d for %d", a, b, sent)
			}
			return done()
		})
	}
	multicasts := func() bool { g := nodes[0].Stats().Groups[0]; return g.Peers == 2 && g.BytesSent > 2000 }
	sendUntil("the group is in use", multicasts)
	for _, i := range []int{1, 0, 2} {
		changed := make(chan error, 1)
		go func() { changed <- nodes[i].SetSecret(t.Context(), secrets[1]) }()
		sendUntil("the secret is set", func() bool { return len(changed) > 0 })
		must(t, <-changed)
	}
	sendUntil("the group is in use again", multicasts)
	if s := nodes[0].Stats(); s.Joined != 2 || s.Groups[0].Evictions != 0 {
		t.Errorf("%+v", s)
	}
}

func TestANodeFollowsItsSecretsFile(t *testing.T) {
	t.Parallel()
	path, log := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(path, []byte(secrets[0]), 0o600))
	out, err := os.Create(log)
	must(t, err)
	t.Cleanup(func() { _ = out.Close() })
	n, err := startWithFlags(t, co.Config{Logger: slog.New(slog.NewTextHandler(out, nil))}, "-co-secret-file", path, "-co-secret-overlap", "1ns")
	must(t, err)
	admits := func(secret int) bool {
		_, err := withSecrets(t, co.Config{}, secret).Connect(t.Context(), n.Addr())
		return err == nil
	}
	logs := func(text string) {
		waittest.Eventually(t, text, func() bool { b, _ := os.ReadFile(log); return strings.Contains(string(b), text) })
	}
	must(t, os.WriteFile(path, []byte("half"), 0o600))
	if logs("too short"); !admits(0) {
		t.Error("a bad file has cost the secret")
	}
	must(t, os.WriteFile(path, []byte("\ufeff"+secrets[1]+"\r\n"), 0o600))
	if logs("the secret is replaced"); admits(0) || !admits(1) {
		t.Error("it has not gone over to the new secret")
	}
}

func TestBadSecretsAreRefused(t *testing.T) {
	secured := withSecrets(t, co.Config{}, 0)
	for want, err := range map[string]error{
		"started without": cotest.Cluster(t, 1)[0].SetSecret(t.Context(), secrets[0]),
		"is empty":        secured.SetSecret(t.Context(), ""),
		"too short":       secured.SetSecret(t.Context(), "short"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := startWithFlags(t, co.Config{}, "-co-listen", "tcp://:0"); err == nil || !strings.Contains(err.Error(), "from -co-secret-file or CO_SECRET, or -co-insecure") {
		t.Errorf("a program with flags is told: %v", err)
	}
}
