package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/discovery"
	"github.com/collage/collage/internal/flagtext"
)

// clusterFlags are the flags that find a cluster by its name.
type clusterFlags struct {
	name, interfaces string
	given            func(flag string) bool
}

func (c *clusterFlags) add(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&c.name, "cluster", os.Getenv("CO_CLUSTER"), "`name` of a cluster to find by mDNS, in place of --join ($CO_CLUSTER)")
	flags.StringVar(&c.interfaces, "cluster-interface", os.Getenv("CO_CLUSTER_INTERFACE"),
		"`interfaces` for mDNS, separated by commas; all unless set ($CO_CLUSTER_INTERFACE)")
	c.given = flags.Changed
}

// Discovery is what --cluster and --cluster-interface say.
func (a *App) Discovery() discovery.Config {
	return discovery.Config{Cluster: strings.TrimSpace(a.cluster.name), Interfaces: flagtext.SplitInterfaces(a.cluster.interfaces)}
}

// byCluster reports whether to join by name. A flag beats a variable, and CO_JOIN beats CO_CLUSTER.
func (a *App) byCluster() bool {
	return a.Discovery().Cluster != "" && (len(a.Node.Join) == 0 || a.cluster.given("cluster"))
}

func (a *App) startNode(ctx context.Context, cfg co.Config) (*co.Node, error) {
	cluster := a.Discovery()
	switch {
	case a.command == "perf" && a.cluster.given("cluster"):
		return nil, Usage("perf measures the way to an address, so it takes --join and not --cluster")
	case a.command == "perf", !a.byCluster():
		return co.Start(ctx, cfg)
	case len(cfg.Join) > 0 && a.cluster.given("join"):
		return nil, Usage("give --join or --cluster, not both")
	}
	cfg.Join = nil
	return discovery.Start(ctx, cfg, cluster)
}
