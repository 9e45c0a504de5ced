package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/fatih/color"
	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func newDoctor(s Streams) *cobra.Command {
	var asJSON, reduced bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and test the boundary on this machine",
		Long: `Check the installation, with the command that fixes each problem. Then start real
sessions on scratch files, and see whether the kernel keeps each of nd7's guarantees.

It changes nothing. It exits 1 if a check fails, and 0 if there are only warnings.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, func(w workspace, _ []string) error {
			if err := w.Installed.Relaunch(); err != nil {
				return err
			}
			if reduced && w.System != policy.Linux {
				return usagef("--reduced is for Linux without user namespaces; macOS needs none")
			}
			// A signal ends the trial session. Doctor stays to clear the scratch files away.
			interrupted, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			// A check reports a config that cannot be read.
			if settings, err := config.For(w.Machine, "", w.cmd.Flags()); err == nil {
				reduced = settings.Reduced
			}
			report := doctor.Doctor{Installation: w.Installation, Reduced: reduced, Tools: doctor.SystemTools{Timeout: 5 * time.Second}}.Examine()
			if interrupted.Err() != nil {
				return exitError{128 + int(syscall.SIGINT), errors.New("interrupted")}
			}
			var err error
			if asJSON {
				err = printJSON(s.Out, report)
			} else {
				printReport(s.Out, report)
			}
			if report.Failed() {
				return exitError{codeFailed, err}
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&reduced, "reduced", false, "on Linux, check the mode of nd7 run --reduced, which uses no namespaces")
	return cmd
}

// checkTitles gives the text report's name for each check whose JSON name is kept only for compatibility.
var checkTitles = map[string]string{"promises": "guarantees", "promise": "guarantee", "folders above": "directories"}

// printReport leaves it to the color package to notice NO_COLOR and pipes.
func printReport(out io.Writer, report doctor.Report) {
	colours := map[doctor.Status]color.Attribute{doctor.OK: color.FgGreen, doctor.Warn: color.FgYellow, doctor.Fail: color.FgRed}
	fmt.Fprintf(out, "%-6s %-15s  %s\n", "STATUS", "CHECK", "DETAIL")
	for _, c := range report.Checks {
		fmt.Fprintf(out, "%s %-15s  %s\n", color.New(colours[c.Status], color.Bold).Sprintf("%-6s", c.Status), cmp.Or(checkTitles[c.Name], c.Name), ui.Escape(c.Detail))
		if c.Fix != "" {
			fmt.Fprintf(out, "%24s%s\n", "", color.CyanString("%s", ui.Escape(c.Fix)))
		}
	}
}

func newProbe(s Streams) *cobra.Command {
	return &cobra.Command{
		Use: "probe", Short: "Try operations for nd7 doctor", Hidden: true,
		RunE: action(codeFailed, func(_ *cobra.Command, args []string) error { return probe.Main(args, s.In, s.Out) }),
	}
}
