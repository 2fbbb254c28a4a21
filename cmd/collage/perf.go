package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/perf"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/flagtext"
)

func init() { commands = append(commands, perfCommand) }

func perfCommand(a *cli.App) *cobra.Command {
	var o perf.Options
	var size, pingSize, transport string
	cmd := &cobra.Command{
		Use:   "perf",
		Short: "Measure connections, commands, commits and the barrier",
		Long: `Measure the latency and throughput of connections, commands, commits and the barrier.

With --listen it serves until Ctrl-C. With --join it measures against those servers.
With neither it measures against a server in its own process. Commits go through a
multicast group if this side and at least two servers list it in --listen.`,
		Example: `  collage perf
  collage perf --listen tcp://:4242                    # on tile1
  collage perf --join tcp://tile1:4242 --size 4MiB     # on the head node`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := byAddressOnly(cmd); err != nil {
				return err
			}
			if o.Size, err = perfSize("--size", size); err != nil {
				return err
			}
			if o.PingSize, err = perfSize("--ping-size", pingSize); err != nil {
				return err
			}
			unknown := func(test string) bool { return !slices.Contains(perf.Tests, test) }
			if len(o.Tests) == 0 || slices.ContainsFunc(o.Tests, unknown) {
				return cli.Usage("--tests %q: choose among %s", strings.Join(o.Tests, ","), strings.Join(perf.Tests, ", "))
			}
			if o.Duration <= 0 {
				return cli.Usage("--duration %v is not positive", o.Duration)
			}
			o.Patience = a.Timeout
			a.Node.NoSharedMemory = transport != "shm" // it measures the transport that it is given
			o.Security = connection.Config{Secret: a.Node.Secret, Insecure: a.Node.Insecure, Ports: a.Node.Ports, Spin: a.Node.Spin}
			if cmd.Flags().Changed("listen") && !cmd.Flags().Changed("join") {
				a.Node.Join = nil // CO_JOIN names the cluster, and must not turn a server into a client
			}
			switch {
			case len(a.Node.Join)+len(a.Node.Listen) == 0:
				return perfAlone(cmd.Context(), a, o, transport)
			case cmd.Flags().Changed("transport"):
				return cli.Usage("--transport is for a run without --listen and --join, whose addresses name their own")
			case len(a.Node.Join) == 0:
				return perfServe(cmd.Context(), a, o)
			}
			return perfMeasure(cmd.Context(), a, o)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Tests, "tests", perf.Tests, "what to measure")
	flags.StringVar(&size, "size", "1MiB", "`size` of a message, for throughput")
	flags.StringVar(&pingSize, "ping-size", "64", "`size` of a message, for latency")
	flags.DurationVar(&o.Duration, "duration", time.Second, "how long each measurement takes")
	flags.StringVar(&transport, "transport", "tcp", "tcp, quic, unix, shm or pipe, without --listen and --join")
	return cmd
}

func perfSize(flag, text string) (int, error) {
	size := strings.ToLower(text)
	if strings.HasSuffix(size, "k") || strings.HasSuffix(size, "m") { // as other network tools take them
		size += "ib"
	}
	if n, err := flagtext.ParseSize(size); err == nil && n <= perf.MaxSize {
		return int(n), nil
	}
	return 0, cli.Usage("%s %q is not a size from 1 to %dMiB, such as 1500 or 4MiB", flag, text, perf.MaxSize>>20)
}

// startPerfServer works on a copy of the App, whose labels the measuring node must not get.
func startPerfServer(ctx context.Context, a cli.App) (*co.Node, error) {
	labels := map[string]string{perf.Label: perf.Protocol}
	maps.Copy(labels, a.Node.Labels)
	a.Node.Labels = labels
	return a.Start(ctx)
}

func perfServe(ctx context.Context, a *cli.App, o perf.Options) error {
	n, err := startPerfServer(ctx, *a)
	if err != nil {
		return err
	}
	defer n.Close()
	if a.JSON {
		err = cli.WriteJSON(a.Out, map[string]any{"addresses": n.Addrs()}, false)
	} else {
		_, err = fmt.Fprintln(a.Out, cli.Safe(strings.Join(n.Addrs(), ",")))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Err, "Serving until Ctrl-C. Measure with: collage perf --join %s\n", cli.Safe(n.Addr()))
	perf.Serve(ctx, n, a.Node.Listen, o.Security, func(e co.Event) { fmt.Fprintf(a.Err, "%s: %v\n", cli.Safe(e.Peer.Name()), e.Kind) })
	return nil
}

func perfAlone(ctx context.Context, a *cli.App, o perf.Options, transport string) error {
	d := connection.Description{Transport: transport}
	switch transport {
	case "tcp", "quic":
		d.Host = "127.0.0.1"
	case "unix":
		dir, err := os.MkdirTemp("", "perf")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		d.Path = filepath.Join(dir, "s")
	case "pipe", "shm":
	default:
		return cli.Usage("--transport %q: choose tcp, quic, unix, shm or pipe; the others need --listen and --join", transport)
	}
	server := *a
	server.Node.Name, server.Node.Listen = "this process", []string{d.String()}
	n, err := startPerfServer(ctx, server)
	if err != nil {
		return err
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer n.Close()
	serving.Go(func() { perf.Serve(ctx, n, server.Node.Listen, o.Security, func(co.Event) {}) })
	a.Node.Join = []string{n.Addr()}
	return perfMeasure(ctx, a, o)
}

func perfMeasure(ctx context.Context, a *cli.App, o perf.Options) error {
	n, err := a.Join(ctx)
	if err != nil {
		return err
	}
	defer n.Close()
	connecting, cancel := a.Bound(ctx)
	defer cancel()
	servers, err := perf.Connect(connecting, n, a.Node.Join)
	if err != nil {
		return err
	}
	o.Progress = func(what string, elapsed time.Duration, count int64) {
		if elapsed == 0 {
			fmt.Fprintf(a.Err, "measuring %s\n", what)
		} else {
			fmt.Fprintf(a.Err, "  %v of %v: %d so far\n", elapsed.Round(time.Second), o.Duration, count)
		}
	}
	results, err := perf.Run(ctx, n, servers, o)
	if len(results) > 0 {
		if failed := printPerf(a, results); err == nil {
			err = failed
		}
	}
	return err
}

func printPerf(a *cli.App, results []perf.Result) error {
	if a.JSON {
		return cli.WriteJSON(a.Out, map[string]any{"encrypted": a.Node.Secret != "", "results": results}, true)
	}
	short := func(d time.Duration) time.Duration {
		return d.Round(time.Duration(math.Pow10(len(fmt.Sprint(int64(d))) - 3)))
	}
	var rows [][]any
	for _, r := range results {
		row := []any{r.Test + " " + r.Measure, r.Transport, r.Servers[0], cli.Bytes(float64(r.Size)), fmt.Sprintf("%.0f", r.PerSecond)}
		if len(r.Servers) > 1 {
			row[2] = fmt.Sprint("all ", len(r.Servers))
		}
		if r.Size == 0 {
			row[3] = "-"
		}
		if t := r.RoundTrip; t != nil {
			row = append(row, "-", short(t.Median), short(t.P99), short(t.Max))
		} else {
			row = append(row, cli.Bytes(r.BytesPerSecond)+"/s", "-", "-", "-")
		}
		rows = append(rows, row)
	}
	return cli.Table(a.Out, []string{"TEST", "TRANSPORT", "SERVER", "SIZE", "PER SECOND", "RATE", "MEDIAN", "P99", "MAX"}, rows)
}
