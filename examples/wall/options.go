package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/examples/internal/cli"
	"github.com/collage/collage/internal/operate"
)

const (
	maxLocalTiles = 64
	// demoTime ends a run with no -frames on a machine too slow for the default count.
	demoTime = 8 * time.Second
)

type options struct {
	flags *flag.FlagSet
	node  co.Config

	role      string
	tile      int
	child     bool
	launched  bool // the role comes from a launcher's rank
	layout    Layout
	pace      Pace
	limit     time.Duration // 0 is none
	grace     time.Duration
	start     time.Duration
	standby   bool // the application has to be elected
	voters    []string
	model     string
	out       string
	serve     bool
	http      string
	multicast string
	operate   operate.Options
	given     map[string]bool // flags
}

// parseOptions reads the command line. After printing the help, it returns flag.ErrHelp.
func parseOptions(args []string) (*options, error) {
	fs := flag.NewFlagSet("wall", flag.ContinueOnError)
	o := &options{flags: fs, layout: Layout{Grid: cli.Size{X: 2, Y: 2}, Tile: cli.Size{X: 480, Y: 270}}}
	fs.StringVar(&o.role, "role", "all", "all (the application, which starts its tiles on this host), app, standby or tile")
	fs.BoolVar(&o.standby, "standby", false, "add a second application, which takes over when the first is lost; with -role app: be elected, and hand over on SIGHUP")
	voters := fs.String("voters", "app,standby,tile-0", "the `names` of the nodes that elect the application, the same in every process")
	fs.IntVar(&o.tile, "tile", 0, "with -role tile: which one, from 0 in reading order")
	fs.BoolVar(&o.child, "child", false, "with -role: ignore Ctrl-C and end when standard input does")
	fs.Var(&o.layout.Grid, "layout", "the `grid` of tiles, columns first")
	fs.Var(&o.layout.Tile, "size", "`pixels` of one tile, width first")
	fs.Uint64Var(&o.pace.Frames, "frames", framesPerTurn, "frames to show; 0, the default with -serve, runs until Ctrl-C")
	fs.UintVar(&o.pace.FPS, "fps", 60, "most frames a second; 0 is as fast as the tiles draw")
	fs.DurationVar(&o.grace, "grace", 500*time.Millisecond, "how long the wall waits for a late tile")
	fs.DurationVar(&o.start, "start", 10*time.Second, "how long the first frame waits for the other tiles, once one is there")
	fs.StringVar(&o.model, "model", "", "Wavefront OBJ `file` to show (default: a generated knot)")
	fs.StringVar(&o.out, "out", "wall.png", "PNG `file` for the last frame, which a tile writes only if asked; empty for none")
	fs.BoolVar(&o.serve, "serve", false, "show the live wall in a browser")
	fs.StringVar(&o.http, "http", usualAddress, "`address` of the page; implies -serve")
	fs.StringVar(&o.multicast, "multicast", "", "`group` to send the mesh and the frames through, the same on every host: rsp://239.255.42.43:4243?interface=lo")
	o.node.RegisterFlags(fs)
	o.operate.RegisterFlags(fs)
	if err := cli.Parse(fs, args); err != nil {
		return nil, err
	}

	given := map[string]bool{}
	o.given = given
	fs.Visit(func(f *flag.Flag) { given[f.Name] = true })
	o.voters = strings.Split(*voters, ",")
	o.serve = o.serve || given["http"]
	switch {
	case given["frames"]:
	case o.serve:
		o.pace.Frames = 0
	default:
		o.limit = demoTime
	}
	if fs.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q: a model goes after -model, and the page's address after -http", fs.Arg(0))
	}
	if o.multicast != "" {
		if group, err := connection.Parse(o.multicast); err != nil {
			return nil, fmt.Errorf("-multicast: %w", err)
		} else if group.Transport != "rsp" {
			return nil, fmt.Errorf("-multicast %s is not a multicast group: want an address such as rsp://239.255.42.43:4243?interface=lo", o.multicast)
		}
		o.node.Listen = append(o.node.Listen, o.multicast)
	}
	if !given["role"] {
		if err := o.takeRank(given); err != nil || o.role == "tile" {
			return o, err
		}
	}
	switch o.role {
	case "tile":
		return o, o.checkTile(given)
	case "standby":
		o.standby, o.node.Name = true, cmp.Or(o.node.Name, "standby")
		return o, o.checkStandby(given)
	case "all", "app":
		if !o.launched {
			o.node.Name = cmp.Or(o.node.Name, "app")
		}
		return o, o.checkApplication(given)
	}
	return nil, fmt.Errorf("-role %q: want all, app, standby or tile", o.role)
}

// wallFlags are the settings that the others get from the application.
var wallFlags = []string{"layout", "size", "frames", "fps", "grace", "start", "model"}

// checkJoining is for a process that has no use for the application's flags.
func (o *options) checkJoining(given map[string]bool, flags ...string) error {
	for _, name := range flags {
		if given[name] {
			return fmt.Errorf("-%s is the application's flag: a %s gets its settings from it", name, o.role)
		}
	}
	if len(o.node.Join) == 0 {
		return fmt.Errorf("-role %s needs the application's address, as in -co-join tcp://host:4242", o.role)
	}
	return nil
}

func (o *options) checkTile(given map[string]bool) error {
	if err := o.checkJoining(given, append(wallFlags, "serve", "http", "standby")...); err != nil {
		return err
	}
	if !given["tile"] || o.tile < 0 {
		return errors.New("-role tile needs -tile, a number from 0 in reading order")
	}
	if !given["out"] {
		o.out = ""
	}
	return cli.CheckOut(o.out)
}

func (o *options) checkStandby(given map[string]bool) error {
	if given["tile"] {
		return errors.New("-tile needs -role tile")
	}
	return cmp.Or(o.checkJoining(given, wallFlags...), cli.CheckOut(o.out))
}

func (o *options) checkApplication(given map[string]bool) error {
	switch whole := o.layout.whole(); {
	case given["tile"] || o.child && o.role == "all":
		return errors.New("-tile and -child need -role tile")
	case max(whole.Dx(), whole.Dy()) > cli.MaxSide:
		return fmt.Errorf("-layout and -size give %dx%d pixels, and a side may have %d", whole.Dx(), whole.Dy(), cli.MaxSide)
	case o.role == "all" && o.layout.tiles() > maxLocalTiles:
		return fmt.Errorf("-layout %v needs more than %d processes: use -role app, and start the tiles yourself", o.layout.Grid, maxLocalTiles)
	case o.role == "app" && len(o.node.Listen) > 0 && inProcess(o.node.Listen[0]):
		return fmt.Errorf("%s is inside this process, where tiles cannot reach it: use -role all, or another transport", o.node.Listen[0])
	case o.standby && len(o.node.Listen) > 0 && inProcess(o.node.Listen[0]):
		return fmt.Errorf("%s is inside this process, where a standby cannot reach it: use another transport", o.node.Listen[0])
	case o.start <= 0:
		return fmt.Errorf("-start %v: want more than 0, as in 10s", o.start)
	case o.grace <= 0:
		return fmt.Errorf("-grace %v: want more than 0, as in 500ms", o.grace)
	}
	return cli.CheckOut(o.out)
}
