package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
)

const someToken = "0123456789abcdef"

func TestGatewayRefusesBadSettings(t *testing.T) {
	t.Parallel()
	file := savedJSON(t, "", someToken)
	for line, want := range map[string]string{
		"--write":                    "needs a token",
		"--http=0.0.0.0:0":           "not on loopback, so it needs a token",
		"--http=7422":                "host:port",
		"--origin=*":                 "want a scheme",
		"--origin=http://a/page":     "want a scheme",
		"--max-clients=0":            "above 0",
		"--max-body=much":            "not a size",
		"--tls-cert=x":               "tls-key",
		"--token-file=" + os.DevNull: "has 0 characters",
		"--token-file=" + savedJSON(t, "", "# mine\n"+someToken):  "without quotes or comments",
		"--token-file=" + file + " --secret-file=" + file:         "is the cluster's secret",
		"--token-file=" + file + " --pages=" + filepath.Dir(file): "would serve",
	} {
		exitsWith(t, proctest.Start(t, strings.Fields("gateway "+line)...), cli.BadUsage, want)
	}

	// The flag beats the installation's file, and neither's secret may be served.
	site := filepath.Join(t.TempDir(), "wall.toml")
	text := "address = '127.0.0.1:1'\nsecret-file = 'unused'\n[[process]]\nname = 'a'\ncommand = ['true']\n"
	if err := os.WriteFile(site, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	exitsWith(t, proctest.Start(t, "gateway", "-f", site, "--secret-file", file, "--pages", filepath.Dir(file)), cli.BadUsage, "would serve")
}

func TestGatewayServesTLSAndPages(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	both := savedJSON(t, "", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	pages := t.TempDir()
	savedJSON(t, filepath.Join(pages, "index.html"), "hello")
	savedJSON(t, filepath.Join(pages, ".env"), "private")
	_ = os.Symlink(both, filepath.Join(pages, "link")) // Windows may refuse
	_ = os.Mkdir(filepath.Join(pages, "empty"), 0o700)
	_ = os.Mkdir(filepath.Join(pages, "sub"), 0o700)
	savedJSON(t, filepath.Join(pages, "sub", "index.html"), "below")

	node := cotest.Cluster(t, 1)[0]
	registered(t, node, "x", new(7))
	url := proctest.Start(t, "gateway", "--join", node.Addr(), "--http=:0", "--tls-cert", both, "--tls-key", both, "--pages", pages,
		"--token-file", savedJSON(t, "", "\ufeff"+someToken+"\r\n")).Expect(`at (https://127\S+) `)[0]
	for path, want := range map[string]string{"": "200 hello", "index.html": "200 hello", "sub": "200 below", ".env": "404", "link": "404", "empty/": "404", "objects/x": "401"} {
		request := httptest.NewRequest("GET", url+path, nil)
		for request.RequestURI = ""; ; want = "200 " {
			response, err := donor.Client().Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			if _ = response.Body.Close(); !strings.HasPrefix(fmt.Sprint(response.StatusCode, " ", string(body)), want) {
				t.Fatalf("/%s: %s %s, want %s", path, response.Status, body, want)
			}
			if request.Header.Set("Authorization", "Bearer "+someToken); want != "401" {
				break
			}
		}
	}
}
