// Package cli is what the commands of collage share: the node's flags, output and exit codes.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/sitefile"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/flagtext"
	"github.com/collage/collage/internal/operate"
)

// ToolLabel marks the nodes that this program starts.
const ToolLabel = wire.ToolLabel

// TakesNumbers is the annotation of a command whose arguments may be negative numbers. It reads them with Argument.
const TakesNumbers = "numbers"

// An App is one run of the program.
type App struct {
	Node    co.Config
	JSON    bool
	Timeout time.Duration
	Out     io.Writer
	Err     io.Writer
	Site    *sitefile.Site // nil without --file

	cluster  clusterFlags
	siteFile string
	expect   []string
	operate  operate.Options
	command  string
	running  bool // the command line has been accepted
}

var negative = regexp.MustCompile(`^-(\d[\d.]*([eE][-+]?\d+)?|Inf)$`)

// notAFlag is in no argument that a shell can pass.
const notAFlag = "\x00"

// Argument is one of a command that TakesNumbers, as it was typed.
func Argument(arg string) string { return strings.TrimPrefix(arg, notAFlag) }

// Version is that of this program's module.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// Reword makes a message of the library name this program's flags.
func Reword(text string) string { return flagtext.Reword(text, flagtext.Command) }

// Main runs the command that args name, and returns the exit code.
func Main(args []string, commands []func(*App) *cobra.Command) int {
	a := &App{Out: os.Stdout, Err: os.Stderr}
	root := a.Root(commands)
	if cmd, _, _ := root.Find(args); cmd.Annotations[TakesNumbers] != "" {
		args = slices.Clone(args)
		for i := range args {
			args[i] = negative.ReplaceAllString(args[i], notAFlag+"$0")
		}
	}
	root.SetArgs(args)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.running {
		err = Usage("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	return a.report(ctx, err)
}

// Root returns the tree of commands.
func (a *App) Root(commands []func(*App) *cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:           "collage",
		Short:         "Start a Collage cluster and look inside it",
		Long:          "Start a Collage cluster and look inside it.\n\nThe secret comes from CO_SECRET or --secret-file.\n\n" + exitCodes,
		Example:       "  collage --join tcp://head:4242 top",
		Version:       fmt.Sprintf("%s %s %s/%s", Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if a.Timeout < 0 {
				return fmt.Errorf("--timeout %v is negative", a.Timeout)
			}
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			a.command, a.running = cmd.Name(), err == nil
			if err == nil {
				if err = a.readSite(cmd); err != nil {
					return Usage("%w", err)
				}
			}
			return err
		},
	}
	root.SetVersionTemplate("collage {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version of this program")
	a.addFlags(root)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

// Notef tells the user something on standard error, on one Safe line.
func (a *App) Notef(format string, args ...any) {
	fmt.Fprintln(a.Err, "collage:", Safe(Reword(fmt.Sprintf(format, args...))))
}

// NoteLog is Notef for code that wants a logger.
func (a *App) NoteLog() *log.Logger { return log.New(safeLog{a.Err}, "collage: ", 0) }

// safeLog takes a log's lines. The text handler quotes most control characters, but not all.
type safeLog struct{ out io.Writer }

func (s safeLog) Write(line []byte) (int, error) {
	_, err := fmt.Fprintln(s.out, Safe(Reword(strings.TrimSuffix(string(line), "\n"))))
	return len(line), err
}

func (a *App) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	node := flag.NewFlagSet("", flag.ContinueOnError)
	a.Node.RegisterFlags(node)
	node.VisitAll(func(f *flag.Flag) {
		f.Name = strings.TrimPrefix(f.Name, "co-")
		flags.AddGoFlag(f)
		// These tune a node, and would bury the rest in each command's help.
		flags.Lookup(f.Name).Hidden = f.Name == "spin" || f.Name == "secret-overlap" || f.Name == "no-shared-memory" || f.Name == "labels" || strings.HasPrefix(f.Name, "max-")
	})
	for _, name := range []string{"insecure", "no-shared-memory"} {
		flags.Lookup(name).Value = switchValue{flags.Lookup(name).Value}
	}
	a.cluster.add(root)
	flags.StringVarP(&a.siteFile, "file", "f", "", "TOML `file` of the installation: where to join, the secret, and which nodes to expect")
	flags.BoolVar(&a.JSON, "json", false, "print JSON in place of tables")
	flags.DurationVar(&a.Timeout, "timeout", 10*time.Second, "how long to wait for the cluster or a name; 0 is for ever")
}

// switchValue makes the help show a flag without an argument.
type switchValue struct{ flag.Value }

func (switchValue) Type() string { return "bool" }

// Bound returns a context that ends with --timeout.
func (a *App) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return Bound(ctx, a.Timeout)
}

// Bound returns a context that ends with a timeout, of which 0 is for ever.
func Bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// Start starts this program's node within --timeout. The caller closes it.
func (a *App) Start(ctx context.Context) (*co.Node, error) {
	ctx, cancel := a.Bound(ctx)
	defer cancel()
	return a.startNode(ctx, a.nodeConfig())
}

// StartAlone is Start without joining.
func (a *App) StartAlone(ctx context.Context) (*co.Node, error) {
	cfg := a.nodeConfig()
	cfg.Join = nil
	return co.Start(ctx, cfg)
}

func (a *App) nodeConfig() co.Config {
	cfg := a.Node
	cfg.Labels = map[string]string{ToolLabel: a.command}
	for key, value := range a.Node.Labels {
		cfg.Labels[key] = value
	}
	if cfg.Name == "" {
		host, _ := os.Hostname()
		cfg.Name = fmt.Sprintf("collage-%s-%s-%d", a.command, host, os.Getpid())
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.NewTextHandler(safeLog{a.Err}, nil))
	}
	return cfg
}

// Join is Start for a command that is pointless without a cluster.
func (a *App) Join(ctx context.Context) (*co.Node, error) {
	if len(a.Node.Join) == 0 && a.Discovery().Cluster == "" {
		return nil, Usage("%s needs a node's address: --join tcp://host:4242, or CO_JOIN; or --cluster NAME; or --file FILE", a.command)
	}
	return a.Start(ctx)
}
