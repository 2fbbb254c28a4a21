package harness

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

// Main runs the command line, or the role that this process was started for.
func Main() {
	playRole()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns the exit status. A missed target is a result, not a failure.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	say := log.New(stderr, "", 0)
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		say.Print("usage: go run . [flags] [row...]")
		flags.PrintDefaults()
	}
	flags.IntVar(&o.Runs, "runs", 5, "runs of each side; 1 with -quick")
	flags.BoolVar(&o.Quick, "quick", false, "do little work, only to see that the rows function")
	flags.BoolVar(&o.Verbose, "v", false, "show the children's standard error")
	flags.BoolVar(&o.Alone, "alone", false, "skip the peers")
	list := flags.Bool("list", false, "list the rows, and run nothing")
	asJSON := flags.Bool("json", false, "print JSON, with every run's values")
	chart := flags.String("chart", "", "also draw the ratios that have targets into this SVG `file`")
	noSkip := flags.Bool("noskip", false, "fail if a row or a peer has to be skipped")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	runsGiven := false
	flags.Visit(func(f *flag.Flag) { runsGiven = runsGiven || f.Name == "runs" })
	if o.Quick && !runsGiven {
		o.Runs = 1
	}
	if o.Runs < 1 {
		say.Printf("-runs is %d, and must be at least 1", o.Runs)
		return 2
	}
	chosen, err := choose(flags.Args())
	if err != nil {
		say.Print(err)
		return 2
	}
	if *list {
		for _, r := range chosen {
			log.New(stdout, "", 0).Printf("%-24s %s", r.Name, r.About)
		}
		return 0
	}

	rep := report{Machine: machine(), Runs: o.Runs, Quick: o.Quick}
	for i, r := range chosen {
		say.Printf("[%d/%d] %s", i+1, len(chosen), r.Name)
		switch {
		case r.Expand != nil:
			rep.Rows = append(rep.Rows, measureExpanded(ctx, r, o)...)
		case len(r.Netlab) > 0:
			rep.Rows = append(rep.Rows, measureInNetlab(ctx, r, o))
		case r.RDMA && RDMAHost() == "":
			rep.Rows = append(rep.Rows, measureInGuest(ctx, r, o))
		default:
			rep.Rows = append(rep.Rows, measure(ctx, r, o))
		}
		if ctx.Err() != nil {
			break
		}
	}
	if *asJSON {
		out := json.NewEncoder(stdout)
		out.SetIndent("", "  ")
		err = out.Encode(rep)
	} else {
		err = rep.print(stdout)
	}
	if err == nil && *chart != "" {
		var svg []byte
		if svg, err = rep.chart(); err == nil {
			err = os.WriteFile(*chart, svg, 0o644)
		}
	}
	if err != nil {
		say.Print(err)
		return 1
	}
	if skipped, failed := rep.notes(); len(failed) > 0 || *noSkip && len(skipped) > 0 || ctx.Err() != nil {
		return 1
	}
	return 0
}

func machine() string {
	s := fmt.Sprintf("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // where there is none, the model is left out
	for line := range strings.Lines(string(info)) {
		if key, model, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return s + ", " + strings.TrimSpace(model)
		}
	}
	return s
}
