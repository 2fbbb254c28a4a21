package connection_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/internal/transport/secure"
)

func logged(cfg connection.Config) (connection.Config, *testlog.Log) {
	log := new(testlog.Log)
	cfg.Logger = log.Logger()
	return cfg, log
}

// wantWarning checks the first line of a log.
func wantWarning(t *testing.T, log *testlog.Log, text string) {
	t.Helper()
	line := log.Await(bounded(t), "")
	if !strings.Contains(line, "level=WARN") || !strings.Contains(line, text) || strings.Contains(line, conntest.Secret) {
		t.Errorf("logged %q, want a warning with %q", line, text)
	}
}

func TestStrangersFailAtDial(t *testing.T) {
	site := conntest.SiteTLS(t)
	unknownClient := conntest.SiteTLS(t)
	unknownClient.RootCAs = site.RootCAs
	otherName := site.Clone()
	otherName.ServerName = "elsewhere"
	conntest.BothPaths(t, func(t *testing.T) {
		for _, c := range []struct {
			server, client connection.Config
			want           string
		}{
			{secret, connection.Config{Secret: conntest.Secret + "x"}, "wrong secret"},
			{secret, connection.Config{TLS: site}, "not trusted"},
			{connection.Config{TLS: site}, secret, "wrong secret"},
			{connection.Config{TLS: site}, connection.Config{TLS: conntest.SiteTLS(t)}, "not trusted"},
			{connection.Config{TLS: site}, connection.Config{TLS: otherName}, "elsewhere"},
			{connection.Config{TLS: site}, connection.Config{TLS: unknownClient}, "does not accept"},
		} {
			cfg, log := logged(c.server)
			l := listen(t, "127.0.0.1:0", cfg)
			_, err := connection.Dial(bounded(t), l.Description().String(), c.client)
			wantError(t, err, secure.ErrRefused, c.want, l.Description().String())
			if strings.Contains(err.Error(), conntest.Secret) {
				t.Errorf("%q shows the secret", err)
			}
			wantWarning(t, log, "refused a connection")
			wantOnlyMember(t, l, c.server)
			if lines := log.Lines(""); len(lines) > 1 {
				t.Errorf("a second line: %s", lines[1])
			}
		}
	})
}

// wantOnlyMember checks that the next to be accepted is a member that dials now, and closes l.
func wantOnlyMember(t *testing.T, l connection.Listener, cfg connection.Config) {
	t.Helper()
	c := dial(t, l, cfg)
	_, err := io.WriteString(c, "member")
	must(t, errors.Join(err, c.Close()))
	if got, err := io.ReadAll(accept(t, l)); string(got) != "member" || err != nil {
		t.Errorf("accepted one who said %q, %v", got, err)
	}
	must(t, l.Close())
}

func TestSecretAgainstPlaintextListener(t *testing.T) {
	for _, answer := range []string{"\x89CoL\x01\x00\x00\x00", "HTTP/1.1 400 Bad Request\r\n\r\n"} {
		l, ctx := listen(t, "127.0.0.1:0", plain), bounded(t)
		failed := make(chan error, 1)
		go func() {
			_, err := connection.Dial(ctx, l.Description().String(), secret)
			failed <- err
		}()
		_, err := io.WriteString(accept(t, l), answer)
		must(t, err)
		wantError(t, <-failed, secure.ErrRefused, "the peer has no secret/TLS")
	}
}

// Silence may also be a frozen member, so it is no refusal.
func TestSecretAgainstSilentListener(t *testing.T) {
	l := listen(t, "pipe://", plain)
	ctx, cancel := context.WithCancel(bounded(t))
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := connection.Dial(ctx, l.Description().String(), secret)
		failed <- err
	}()
	accept(t, l)
	cancel()
	err := <-failed
	if wantError(t, err, context.Canceled, "may have no secret"); errors.Is(err, secure.ErrRefused) {
		t.Errorf("%v is permanent", err)
	}
}

func TestPlaintextClientGetsAnAlert(t *testing.T) {
	cfg, log := logged(secret)
	l := listen(t, "127.0.0.1:0", cfg)
	c := dial(t, l, plain)
	_, err := io.WriteString(c, "\x89CoL\x01\x00\x00\x00")
	must(t, errors.Join(err, c.SetDeadline(time.Now().Add(5*time.Second))))
	if got, err := io.ReadAll(c); len(got) != 7 || got[0] != 0x15 || err != nil {
		t.Errorf("got %x, %v", got, err)
	}
	wantWarning(t, log, "does not speak TLS")
}

func TestBrowsersCostFewLogLines(t *testing.T) {
	cfg, log := logged(secret)
	l := listen(t, "127.0.0.1:0", cfg)
	browser := http.Client{Transport: new(http.Transport), Timeout: 5 * time.Second}
	var tabs sync.WaitGroup
	for range 10 {
		for _, scheme := range []string{"http", "https"} {
			tabs.Go(func() {
				if page, err := browser.Get(scheme + "://127.0.0.1:" + strconv.Itoa(l.Description().Port)); err == nil {
					_ = page.Body.Close()
					t.Error("a browser got a page")
				}
			})
		}
	}
	tabs.Wait()
	wantWarning(t, log, "refused a connection")
	wantOnlyMember(t, l, secret)
	if lines := len(log.Lines("")); lines > 10 {
		t.Errorf("20 requests made %d lines", lines)
	}
}

func TestSilentClientsDoNotBlockAccept(t *testing.T) {
	cfg, _ := logged(secret)
	l := listen(t, "pipe://", cfg)
	var silent []net.Conn
	for range 300 { // more than may shake hands at once
		silent = append(silent, dial(t, l, plain))
	}
	dial(t, l, secret) // its context ends before a handshake would time out
	accept(t, l)
	wantEOF := func(c net.Conn) {
		must(t, c.SetDeadline(time.Now().Add(time.Second)))
		_, err := c.Read(make([]byte, 1))
		wantError(t, err, io.EOF)
	}
	wantEOF(silent[0])
	must(t, l.Close())
	wantEOF(silent[299])
}

func TestASilentClientTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := dial(t, listen(t, "pipe://", secret), plain), time.Now()
		_, err := c.Read(make([]byte, 1))
		if wantError(t, err, io.EOF); time.Since(began) != secure.HandshakeTimeout {
			t.Errorf("closed after %v", time.Since(began))
		}
	})
}

func TestCloseGivesUpOnAPeerThatNeverReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := conntest.Pair(t, "pipe://", secret)
		topUp(t, c)
		began := time.Now()
		if must(t, c.Close()); time.Since(began) != time.Second {
			t.Errorf("Close took %v", time.Since(began))
		}
		time.Sleep(11 * time.Second) // of the bubble's clock
		_, err := io.ReadAll(peer)
		wantError(t, err, io.ErrUnexpectedEOF)
	})
}
