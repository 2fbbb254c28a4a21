package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/gateway"
	"github.com/collage/collage/internal/webguard"
)

func init() { commands = append(commands, gatewayCommand) }

func gatewayCommand(a *cli.App) *cobra.Command {
	var o gatewayOptions
	cmd := &cobra.Command{
		Use:   "gateway [NAME...]",
		Short: "Serve objects and commands to browsers and curl",
		Long: "Serve objects and commands over HTTP and WebSockets, until Ctrl-C. Given NAMEs, it offers only those.\n\n" +
			"It listens on loopback and is read-only. --write, or any other address, needs a token,\n" +
			"from --token-file or CO_GATEWAY_TOKEN. keygen makes one.",
		Example: "  collage gateway --join tcp://head:4242\n  curl 'http://127.0.0.1:7422/objects/frame?path=Camera'\n" +
			"  collage gateway frame --write --token-file token --http 0.0.0.0:7422 --pages examples/remote",
		ValidArgsFunction: a.CompleteNames(1 << 10),
		RunE: func(cmd *cobra.Command, names []string) error {
			o.Names, o.Timeout = names, a.Timeout
			secretFiles := []string{cmd.Flag("secret-file").Value.String()}
			if a.Site != nil {
				secretFiles = append(secretFiles, a.Site.Flags["secret-file"])
			}
			if err := o.load(a.Node.Secret, secretFiles); err != nil {
				return cli.Usage("%w", err)
			}
			return runGateway(cmd.Context(), a, &o, !cmd.Flags().Changed("http"))
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.address, "http", "127.0.0.1:7422", "`address` to listen on; without a host it is on loopback")
	f.BoolVar(&o.Write, "write", false, "allow changes and commands")
	f.StringVar(&o.tokenFile, "token-file", "", "`file` with the token that each client must give")
	f.StringVar(&o.certFile, "tls-cert", "", "PEM `file` of the certificate, to serve HTTPS")
	f.StringVar(&o.keyFile, "tls-key", "", "PEM `file` of its key")
	f.StringSliceVar(&o.Hosts, "host", nil, "`names` by which browsers reach the gateway; IP addresses need none")
	f.StringSliceVar(&o.Origins, "origin", nil, "other `sites` whose pages may use it, such as https://panel.example")
	f.StringVar(&o.pagesDir, "pages", "", "`directory` of web pages to serve, to anyone and without the token")
	f.IntVar(&o.MaxClients, "max-clients", 64, "requests and WebSockets at once")
	f.StringVar(&o.maxBody, "max-body", "1MiB", "`size` of the largest request")
	f.IntVar(&o.MaxItems, "max-items", 1_000_000, "numbers and other items in a value that is sent")
	f.DurationVar(&o.Patience, "wait", 3*time.Second, "how long a master has to take a change")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func runGateway(ctx context.Context, a *cli.App, o *gatewayOptions, orAnyPort bool) error {
	host, port, err := webguard.Split(o.address)
	if err != nil {
		return cli.Usage("--http: %w", err)
	}
	listener, err := webguard.Listen(host, port, orAnyPort)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer listener.Close()
	switch local := listener.Addr().(*net.TCPAddr).IP.IsLoopback(); {
	case !local && o.Token == "":
		return cli.Usage("--http %s is not on loopback, so it needs %s", o.address, aToken)
	case !local && o.tls == nil:
		a.Notef("without --tls-cert, whoever can read the network sees the token and the values")
	}
	node, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer node.Close()

	// A browser keeps up to six connections open, and the gateway counts only those at work.
	listener, scheme := netutil.LimitListener(listener, 8*o.MaxClients), "http"
	if o.tls != nil {
		listener, scheme = tls.NewListener(listener, o.tls), "https"
	}
	o.Hosts = append(o.Hosts, host)
	server := &http.Server{
		Handler: gateway.New(ctx, node, o.Config), ErrorLog: a.NoteLog(),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, MaxHeaderBytes: 32 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	url := fmt.Sprintf("%s://%s/", scheme, listener.Addr())
	if a.JSON {
		err = cli.WriteJSON(a.Out, map[string]string{"url": url}, false)
	} else {
		_, err = fmt.Fprintf(a.Out, "the gateway is at %s (Ctrl-C ends it)\n", url)
	}
	if err == nil {
		err = server.Serve(listener)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
