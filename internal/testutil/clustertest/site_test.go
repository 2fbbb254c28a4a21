package clustertest_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/object"
)

func TestAClusterWithSiteTLS(t *testing.T) {
	for _, transport := range []string{"tcp", "quic"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			ctx, site, listen := bounded(t), conntest.SiteTLS(t), []string{transport + "://127.0.0.1:0"}
			hub := start(t, co.Config{TLS: site, Listen: listen})

			// This one trusts the site, so only the member's check can keep it out.
			guest := site.Clone()
			guest.Certificates = conntest.SiteTLS(t).Certificates
			guest.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return &guest.Certificates[0], nil // even though the member names another authority
			}
			for name, cfg := range map[string]co.Config{
				"another authority":                    {TLS: conntest.SiteTLS(t)},
				"another authority's certificate only": {TLS: guest},
				"a secret":                             {Secret: newSecret()},
			} {
				cfg.Listen = listen
				stranger := start(t, cfg)
				if _, err := stranger.Connect(ctx, hub.Addr()); !errors.Is(err, secure.ErrRefused) {
					t.Errorf("a node with %s dials: got %v, want a refusal", name, err)
				}
				_, err := hub.Connect(ctx, stranger.Addr())
				if err == nil || !strings.Contains(err.Error(), "certificate is not trusted") {
					t.Errorf("a node with %s is dialled: got %v", name, err)
				}
			}
			if joined := hub.Stats().Joined; joined != 0 {
				t.Errorf("%d strangers joined", joined)
			}

			// These two find each other through the hub, and then need a link of their own.
			member := co.Config{TLS: site, Listen: listen, Join: []string{hub.Addr()}}
			app, tile := start(t, member), start(t, member)
			sent, seen := scene{Small: "on site", Large: conntest.Pattern(1, bulk)}, scene{}
			_, err := object.Register(app, &sent, object.Name("scene"))
			must(t, err)
			_, err = barrier.New(app, 1, barrier.Name("swap"))
			must(t, err)
			_, err = object.Fetch(ctx, tile, object.Named("scene"), &seen)
			must(t, err)
			swap, err := barrier.Map(ctx, tile, object.Named("swap"))
			must(t, err)
			_, err = swap.Enter(ctx)
			must(t, err)
			if seen.Small != sent.Small || string(seen.Large) != string(sent.Large) {
				t.Error("the copy differs")
			}
		})
	}
}
