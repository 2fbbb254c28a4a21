// Collage starts a cluster, looks inside it, and finds the node that holds it up.
// Run "collage help" for its commands.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	_ "github.com/collage/collage/rdma"
)

// commands is filled by each command's file.
var commands []func(*cli.App) *cobra.Command

func main() { os.Exit(cli.Main(os.Args[1:], commands)) }
