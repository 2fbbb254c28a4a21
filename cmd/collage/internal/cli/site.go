package cli

import (
	"flag"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/sitefile"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
)

// launchersKeys say what the launcher does, and nothing about a command that joins it.
var launchersKeys = []string{"metrics", "announce", "announce-interface", "devices"}

// readSite sets the flags that --file has and the command line lacks. The file beats the variables.
func (a *App) readSite(cmd *cobra.Command) (err error) {
	if a.siteFile == "" {
		return nil
	}
	if a.Site, err = sitefile.Read(a.siteFile); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(a.Site.Flags)) {
		f, launches := cmd.Flags().Lookup(name), cmd.Name() == "run"
		if f == nil || f.Changed || launches && name == "join" || !launches && slices.Contains(launchersKeys, name) {
			continue
		}
		// An operator's host may have the secret in CO_SECRET, and not at that path.
		if err := f.Value.Set(a.Site.Flags[name]); err != nil && (name != "secret-file" || a.Node.Secret == "" || launches) {
			return a.Site.Blame(name, err)
		}
	}
	return nil
}

// AddExpectFlag is for a command that judges the cluster.
func (a *App) AddExpectFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.expect, "nodes", nil, "`names` of the nodes that should be there, separated by commas (default: those in --file)")
}

// Health is what the command line says that a whole cluster has.
func (a *App) Health() health.Config {
	var cfg health.Config
	if !a.byCluster() {
		cfg.Join = a.Node.Join
	}
	if a.expect == nil && a.Site != nil {
		cfg.Expect = a.Site.Names()
	}
	for _, name := range a.expect {
		if name = strings.TrimSpace(name); name != "" {
			cfg.Expect = append(cfg.Expect, name)
		}
	}
	return cfg
}

// AddOperateFlags is for a command that runs for long. It then calls Operate.
func (a *App) AddOperateFlags(cmd *cobra.Command) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	a.operate.RegisterFlags(flags)
	a.operate.Interfaces = "" // the default is --cluster-interface, which beats the variable
	cmd.Flags().AddGoFlagSet(flags)
}

// Operate serves the metrics and the devices, and announces the node, as the flags ask. Call stop also after an error.
func (a *App) Operate(n *co.Node) (stop func(), err error) {
	a.operate.Expect = a.Health().Expect
	if a.operate.Interfaces == "" {
		a.operate.Interfaces = a.cluster.interfaces
	}
	return a.operate.Start(n, a.Notef)
}
