package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
)

func init() { commands = append(commands, versionCommand) }

func versionCommand(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  collage version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			version, system := cli.Version(), runtime.GOOS+"/"+runtime.GOARCH
			if a.JSON {
				return cli.WriteJSON(a.Out, map[string]string{"version": version, "go": runtime.Version(), "system": system}, true)
			}
			_, err := fmt.Fprintln(a.Out, "collage", version, runtime.Version(), system)
			return err
		},
	}
}
