package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/doctor"
	"github.com/collage/collage/co"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand(a *cli.App) *cobra.Command {
	var listen, join []string
	var secretFile string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and the network, and say how to mend them",
		Long: `Check the addresses, the secret, the MTU, socket buffers, multicast, RDMA, and all that check does.

Give it the settings of a node that is to run on this host. It visits every node that
--join leads to, and sends multicast only to a group in --listen. A fault makes the exit code 1.`,
		Example: `  collage doctor --listen tcp://:4242
  collage doctor --join tcp://head:4242 --listen 'rsp://239.255.42.43:4243?interface=eth0'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := byAddressOnly(cmd); err != nil {
				return err
			}
			cfg := doctor.Config{
				Listen: doctorAddresses(listen, "CO_LISTEN"), Join: doctorAddresses(join, "CO_JOIN"),
				SecretFile: strings.TrimSpace(cmp.Or(secretFile, os.Getenv("CO_SECRET_FILE"))),
				Insecure:   a.Node.Insecure, Patience: cmp.Or(a.Timeout, math.MaxInt64/2), Expect: a.Health().Expect,
			}
			// Setting the node's own flags makes it forget what was wrong with their variables.
			node := cmd.Root().PersistentFlags()
			_, _ = node.Lookup("listen").Value.Set(""), node.Lookup("join").Value.Set("")
			if secretFile != "" || cfg.SecretFile != "" && a.Node.Secret == strings.TrimSpace(os.Getenv("CO_SECRET")) {
				cfg.SecretErr = node.Lookup("secret-file").Value.Set(cfg.SecretFile)
			}
			cfg.Secret = a.Node.Secret
			a.Node.Logger = slog.New(slog.DiscardHandler) // the findings say it better
			cfg.Start = func(ctx context.Context, groups ...string) (*co.Node, error) {
				a.Node.Listen = groups
				return a.Start(ctx)
			}
			return runDoctor(cmd.Context(), a, cfg)
		},
	}
	a.AddExpectFlag(cmd)
	// These hide the node's flags, which would refuse a bad value before it could become a finding.
	flags := cmd.Flags()
	flags.StringArrayVar(&listen, "listen", nil, "`addresses` to bind and groups to test, separated by commas ($CO_LISTEN)")
	flags.StringArrayVar(&join, "join", nil, "`addresses` of running nodes, separated by commas ($CO_JOIN)")
	flags.StringVar(&secretFile, "secret-file", "", "`file` that holds the cluster's secret, in place of CO_SECRET ($CO_SECRET_FILE)")
	return cmd
}

// byAddressOnly keeps a command's nodes from searching for a cluster by mDNS, which is multicast.
func byAddressOnly(cmd *cobra.Command) error {
	cluster := cmd.Root().PersistentFlags().Lookup("cluster")
	if cluster.Changed {
		return cli.Usage("%s takes addresses, not --cluster: give --join one that `collage discover` lists", cmd.Name())
	}
	return cluster.Value.Set("")
}

func doctorAddresses(flag []string, variable string) (list []string) {
	if flag == nil {
		flag = []string{os.Getenv(variable)}
	}
	for address := range strings.SplitSeq(strings.Join(flag, ","), ",") {
		if address = strings.TrimSpace(address); address != "" {
			list = append(list, address)
		}
	}
	return list
}

func runDoctor(ctx context.Context, a *cli.App, cfg doctor.Config) (err error) {
	var findings []doctor.Finding
	count := map[doctor.Level]int{}
	cfg.Found = func(f doctor.Finding) {
		findings = append(findings, f)
		if count[f.Level]++; a.JSON {
			return
		}
		fmt.Fprintf(a.Out, "%-8s %-10s %s\n", f.Level, f.Check, cli.Safe(strings.ReplaceAll(f.Message, "\n", "; ")))
		if f.Fix != "" {
			fmt.Fprintf(a.Out, "%20s%s\n", "", cli.Safe(f.Fix))
		}
		if f.Command != "" {
			fmt.Fprintf(a.Out, "%20s$ %s\n", "", cli.Safe(f.Command))
		}
	}
	doctor.Run(ctx, cfg)
	faults, warnings := count[doctor.Fault], count[doctor.Warning]
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case a.JSON:
		err = cli.WriteJSON(a.Out, map[string]any{"faults": faults, "warnings": warnings, "findings": findings}, true)
	default:
		_, err = fmt.Fprintf(a.Out, "\nfaults: %d, warnings: %d\n", faults, warnings)
	}
	if err == nil && faults > 0 {
		return &cli.ExitError{Code: cli.Failed}
	}
	return err
}
