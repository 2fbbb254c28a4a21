package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/object"
)

// glanceTime bounds a look at the cluster that is not the command's main work.
const glanceTime = time.Second

// A Holding is what one node is the master of.
type Holding struct {
	Node     string
	Objects  []object.Ref
	Barriers []barrier.Status
}

// Has reports whether one of the objects is what ref refers to.
func (h Holding) Has(ref object.Ref) bool {
	return slices.ContainsFunc(h.Objects, func(o object.Ref) bool { return o.ID == ref.ID || ref.Name != "" && o.Name == ref.Name })
}

// Holdings asks every other node, and leaves out what does not come in time.
func Holdings(ctx context.Context, n *co.Node) []Holding {
	members := health.Survey(ctx, n, glanceTime)
	ctx, cancel := context.WithTimeout(ctx, glanceTime)
	defer cancel()
	all := make([]Holding, len(members))
	var asked sync.WaitGroup
	for i, m := range members {
		if all[i].Node = m.Stats.Name; m.Err == nil {
			asked.Go(func() {
				all[i].Barriers, _ = barrier.ListPeer(ctx, m.Peer)
				objects, _ := object.ListPeer(ctx, m.Peer)
				for _, o := range objects {
					all[i].Objects = append(all[i].Objects, o.Ref)
				}
			})
		}
	}
	asked.Wait()
	return all
}

// CompleteNames offers the cluster's objects for so many arguments, and files for the rest.
func (a *App) CompleteNames(arguments int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) >= arguments {
			return nil, cobra.ShellCompDirectiveDefault
		}
		a.command, a.Timeout = cmd.Name(), glanceTime
		if a.readSite(cmd) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		node, err := a.Join(cmd.Context())
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer node.Close()
		for _, h := range Holdings(cmd.Context(), node) {
			for _, o := range h.Objects {
				if name := object.Named(o.Name).String(); o.Name != "" && Safe(name) == name {
					names = append(names, name)
				}
			}
		}
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}
