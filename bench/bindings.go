package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

const buildTime = 10 * time.Minute // the first run compiles the C library

var cNeeds = []string{"make", "cc"}

func init() {
	for _, processes := range []int{2, 4, 8} {
		l := loop{Processes: processes}
		harness.Register(harness.Row{
			Name:    fmt.Sprint("bindings/barrier/", processes),
			About:   fmt.Sprintf("a barrier round among %d C processes on TCP loopback, beside Go", processes),
			Sides:   []harness.Side{{Name: "C", Needs: cNeeds, Run: l.inC}, l.ours("Go", "")},
			Figures: []harness.Figure{{Name: "median", Unit: "µs", Beside: []string{"Go"}, AtMost: 1.2}},
			Timeout: buildTime,
		})
	}
	harness.Register(bulkTo("c", func(t *harness.Trial) ([]string, error) {
		program, err := compile(t, "replica")
		return []string{program}, err
	}))
	python := cmp.Or(os.Getenv("CO_TEST_PYTHON"), "python3")
	numpy := bulkTo("python/numpy", func(t *harness.Trial) ([]string, error) {
		bindings, err := installLibrary(t)
		return []string{
			"env", "PYTHONPATH=" + bindings + "/python", "COLLAGE_LIBRARY=" + t.Dir + "/lib/libcollage.so", python, "-B", t.Dir + "/bindings/replica.py",
		}, err
	})
	harness.Register(harness.Row{Name: "bindings/python", About: numpy.About, Expand: func(t *harness.Trial) ([]harness.Row, error) {
		if exec.CommandContext(t.Context(), python, "-c", "import numpy").Run() != nil {
			return nil, nil
		}
		return []harness.Row{numpy}, nil
	}})
}

// installLibrary installs into the trial's directory, and returns that of the bindings' sources.
func installLibrary(t *harness.Trial) (string, error) {
	script, err := harness.Script("run")
	if err == nil {
		err = os.CopyFS(t.Dir, sources)
	}
	if err != nil {
		return "", err
	}
	bindings := filepath.Join(script, "../../bindings")
	return bindings, t.Start("make", "-C", bindings+"/c", "install", "PREFIX="+t.Dir, "BUILD="+t.Dir).Wait()
}

func compile(t *harness.Trial, name string) (string, error) {
	if _, err := installLibrary(t); err != nil {
		return "", err
	}
	program, lib := filepath.Join(t.Dir, "bindings", name), t.Dir+"/lib"
	return program, t.Start("cc", "-O2", "-o", program, program+".c", "-I"+t.Dir+"/include", "-L"+lib, "-Wl,-rpath,"+lib, "-lcollage").Wait()
}

func (l loop) inC(t *harness.Trial) (harness.Values, error) {
	program, err := compile(t, "rounds")
	if err != nil {
		return nil, err
	}
	var join string
	var children []*harness.Child
	for l = l.sized(t); len(children) < l.Processes; {
		children = append(children, t.Start(program, join, fmt.Sprint(len(children)), fmt.Sprint(l.Processes), fmt.Sprint(l.Warmup), fmt.Sprint(l.Rounds), l.Dir))
		if len(children) == 1 {
			if err := children[0].Recv(&join); err != nil {
				return nil, err
			}
		}
	}
	if _, err := harness.Gather[bool](children...); err != nil {
		return nil, err
	}
	if err := harness.Stop(children...); err != nil {
		return nil, err
	}
	return l.values()
}

// bulkTo is the bulk row with replicas in another language, whose command prepare returns.
func bulkTo(language string, prepare func(*harness.Trial) ([]string, error)) harness.Row {
	run := func(t *harness.Trial) (harness.Values, error) {
		b := bulkWork(t)
		command, err := prepare(t)
		for i := 0; i < 2 && err == nil; i++ {
			err = os.WriteFile(filepath.Join(t.Dir, fmt.Sprint(i)), random(b.Size, 1+byte(i)), 0o600)
		}
		if err != nil {
			return nil, err
		}
		var join string
		children, err := startRanks(t, ourBulkRole, team{size: 1, first: func(address string) error { join = address; return nil }}, b)
		if err != nil {
			return nil, err
		}
		for range bulkReplicas {
			children = append(children, t.Start(append(command, join, fmt.Sprint(b.Size), fmt.Sprint(b.Warmup+b.Transfers), t.Dir)...))
		}
		return b.time(children)
	}
	return harness.Row{
		Name:    "bindings/" + language,
		About:   "the bulk row with replicas in " + language + ", beside Go",
		Sides:   []harness.Side{{Name: language, Needs: cNeeds, Run: run}, bulkSide("Go", ourBulkRole, team{})},
		Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: []string{"Go"}, AtLeast: 0.8}},
		Timeout: buildTime,
	}
}
