package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/internal/health"
)

func init() { commands = append(commands, devicesCommand) }

// reportPatience outlasts the 5 s for which a new node keeps a call waiting for its handler.
const reportPatience = 6 * time.Second

type deviceRow struct {
	Name    string         `json:"name"`
	ID      co.ID          `json:"id,omitzero"`
	Report  *coproc.Report `json:"report"` // nil for a node that serves none
	Verdict *verdictRow    `json:"verdict,omitempty"`
	Error   string         `json:"error,omitempty"`
}

type verdictRow struct {
	Best     *coproc.Version `json:"best"`
	Usage    coproc.Usage    `json:"usage,omitzero"`
	Rejected []rejectionRow  `json:"rejected"`
}

type rejectionRow struct {
	Version string `json:"version"`
	Reason  string `json:"reason"`
}

func devicesCommand(a *cli.App) *cobra.Command {
	var planFile string
	var classes []string
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "List the cluster's GPUs and their leases, and try a plan",
		Long: "List the devices that the cluster's nodes report, and who has leased them. Without --join or --cluster,\n" +
			"list this host's. If a node does not answer it is listed too, and the exit code is 1.\n\n" +
			"A plan adds the version that each node would run, and why the others are rejected. Its file is JSON:\n\n" +
			`  {"versions": [{"name": "fast", "class": "big"}, {"name": "plain"}],` + "\n" +
			`   "classes": [{"name": "big", "kind": "cuda", "min_capability": 800, "gpus": 2}]}`,
		Example: "  collage devices\n  collage devices --join tcp://head:4242 --class cuda\n  collage devices --join tcp://head:4242 --plan renderer.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var app coproc.App
			if cmd.Flags().Changed("plan") {
				if err := readPlan(planFile, &app); err != nil {
					return fmt.Errorf("plan %q: %w", planFile, err)
				}
			}
			for _, class := range classes {
				app.Versions = append(app.Versions, coproc.Version{Name: class, Class: class})
			}
			if cmd.Flags().Changed("plan") && len(app.Versions) == 0 {
				return fmt.Errorf("plan %q has no versions", planFile)
			}
			return listDevices(cmd.Context(), a, app)
		},
	}
	cmd.Flags().StringVar(&planFile, "plan", "", "JSON `file` of an application's versions and plan classes")
	cmd.Flags().StringSliceVar(&classes, "class", nil, "judge a version of each of these plan `classes`, such as cuda")
	return cmd
}

func readPlan(path string, app *coproc.App) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var plan struct {
		Versions []coproc.Version `json:"versions"`
		Classes  []coproc.Spec    `json:"classes"`
	}
	decoder := json.NewDecoder(io.LimitReader(f, 16<<20))
	decoder.DisallowUnknownFields() // a misspelt bound would accept every host
	if err := decoder.Decode(&plan); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the first value")
	}
	for _, spec := range plan.Classes {
		if err := spec.Check(); err != nil {
			return err
		}
		if slices.ContainsFunc(app.Classes, func(c coproc.Class) bool { return c.Name == spec.Name }) {
			return fmt.Errorf("two classes are named %q", spec.Name)
		}
		app.Classes = append(app.Classes, spec.Class())
	}
	app.Versions = plan.Versions
	return nil
}

func listDevices(ctx context.Context, a *cli.App, app coproc.App) error {
	gather := clusterDevices
	if len(a.Node.Join) == 0 && a.Discovery().Cluster == "" {
		gather = localDevices
	}
	rows, members, err := gather(ctx, a)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if len(app.Versions) > 0 {
		for i := range rows {
			rows[i].Verdict = judgeRow(app, rows[i])
		}
	}
	if a.JSON {
		err = cli.WriteJSON(a.Out, rows, true)
	} else {
		err = deviceTables(a.Out, rows)
	}
	return cmp.Or(err, reportUnanswered(a, members))
}

func localDevices(_ context.Context, a *cli.App) ([]deviceRow, []health.Member, error) {
	host, err := coproc.Open(coproc.Config{Logger: slog.New(slog.NewTextHandler(a.Err, nil))})
	if err != nil {
		return nil, nil, err
	}
	defer host.Close()
	report, err := host.Report()
	name, _ := os.Hostname()
	return []deviceRow{{Name: cmp.Or(name, "localhost"), Report: &report}}, nil, err
}

func clusterDevices(ctx context.Context, a *cli.App) ([]deviceRow, []health.Member, error) {
	node, err := a.Join(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer node.Close()
	members := slices.DeleteFunc(health.Survey(ctx, node, listPatience(a)), health.Member.IsTool)
	ctx, cancel := context.WithTimeout(ctx, min(cmp.Or(a.Timeout, time.Hour), reportPatience))
	defer cancel()
	rows := make([]deviceRow, len(members))
	var asking sync.WaitGroup
	for i := range members {
		asking.Go(func() {
			m, row := &members[i], &rows[i]
			row.Name, row.ID = m.Stats.Name, m.Stats.ID
			if m.Err == nil {
				if report, err := coproc.ReportOf(ctx, m.Peer); err == nil {
					row.Report = &report
				} else if !errors.Is(err, coproc.ErrNotServed) {
					m.Err = err
				}
			}
			if m.Err != nil {
				row.Error = m.Err.Error()
			}
		})
	}
	asking.Wait()
	return rows, members, nil
}

func judgeRow(app coproc.App, row deviceRow) *verdictRow {
	v := &verdictRow{Rejected: []rejectionRow{}}
	if row.Report == nil {
		for _, version := range app.Versions {
			v.Rejected = append(v.Rejected, rejectionRow{version.Name, cmp.Or(row.Error, coproc.ErrNotServed.Error())})
		}
		return v
	}
	verdict := app.Judge(*row.Report)
	v.Best, v.Usage = verdict.Best, verdict.Usage
	for _, r := range verdict.Rejected {
		v.Rejected = append(v.Rejected, rejectionRow{r.Version.Name, r.Reason.Error()})
	}
	return v
}

func deviceTables(out io.Writer, rows []deviceRow) error {
	var devices, leases, verdicts [][]any
	for _, row := range rows {
		none := []any{row.Name, "-", "-", "(no devices)", "-", "-", "-", "-", "-"}
		switch {
		case row.Error != "":
			none[3] = "(no answer)"
		case row.Report == nil:
			none[3] = "(not reported)"
		default:
			for i, d := range row.Report.Devices {
				none = nil
				devices = append(devices, append([]any{row.Name, i}, deviceCells(d)...))
				for _, h := range d.Holders {
					leases = append(leases, []any{row.Name, i, sharePercent(h.Share), h.PID, h.Name})
				}
			}
		}
		if none != nil {
			devices = append(devices, none)
		}
		if v := row.Verdict; v != nil {
			if u := v.Usage; v.Best != nil {
				verdicts = append(verdicts, []any{row.Name, v.Best.Name, fmt.Sprintf("best: %g GPUs, %.2f CPUs, %.0f GFLOPS", u.GPUs, u.AvgCPUs, u.FLOPS/1e9)})
			}
			for _, r := range v.Rejected {
				verdicts = append(verdicts, []any{row.Name, r.Version, "rejected: " + r.Reason})
			}
		}
	}
	err := cli.Table(out, []string{"NODE", "#", "KIND", "DEVICE", "MEMORY FREE", "CAPABILITY", "DRIVER", "GFLOPS", "LEASED"}, devices)
	if len(leases) > 0 && err == nil {
		fmt.Fprintln(out)
		err = cli.Table(out, []string{"NODE", "#", "SHARE", "PID", "HOLDER"}, leases)
	}
	if len(verdicts) > 0 && err == nil {
		fmt.Fprintln(out)
		err = cli.Table(out, []string{"NODE", "VERSION", "VERDICT"}, verdicts)
	}
	return err
}

func deviceCells(d coproc.Device) []any {
	kinds := []string{string(d.Kind)}
	for _, kind := range d.Also {
		kinds = append(kinds, string(kind))
	}
	memory, capability, speed := "-", "-", "-"
	if d.TotalMemory > 0 {
		free := "?"
		if d.FreeMemory > 0 {
			free = cli.Bytes(float64(d.FreeMemory))
		}
		memory = free + " of " + cli.Bytes(float64(d.TotalMemory))
	}
	if d.Capability > 0 {
		capability = fmt.Sprintf("%d.%d", d.Capability/100, d.Capability%100)
	}
	if d.PeakFLOPS > 0 {
		speed = fmt.Sprintf("%.0f", d.PeakFLOPS/1e9)
	}
	return []any{strings.Join(kinds, ","), d.Name, memory, capability, cmp.Or(d.Driver, "-"), speed, sharePercent(1 - d.Free)}
}

func sharePercent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }
