package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/fatih/color"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/selftest"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

type doctorOptions struct{ asJSON, reduced, report bool }

func newDoctor(s Streams) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and test the boundary on this machine",
		Long: `Check the installation, with the command that fixes each problem. Then start real
sessions on scratch files, and see whether the kernel keeps each of nd7's guarantees.

It changes nothing. It exits 1 if a check fails, and 0 if there are only warnings.`,
		Args: cobra.NoArgs,
		RunE: s.outside(codeFailed, o.run),
	}
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&o.reduced, "reduced", false, "on Linux, check the mode of nd7 run --reduced, which uses no namespaces")
	cmd.Flags().BoolVar(&o.report, "report", false, "also write the findings, without personal names, to a new file here for a bug report")
	return cmd
}

func (o *doctorOptions) run(w world, _ []string) error {
	if err := w.Installed.Relaunch(); err != nil {
		return err
	}
	if o.reduced && w.System != policy.Linux {
		return usagef("--reduced is for Linux without user namespaces; macOS needs none")
	}
	if err := unix.Access(".", unix.W_OK); o.report && err != nil {
		return fmt.Errorf("cannot write a report in %s: %w; run it in another directory", w.Dir, err)
	}
	// A signal ends the trial session. Doctor stays to clear the scratch files away.
	interrupted, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	d := doctor.Doctor{Installation: w.Installation, Reduced: o.reduced, Tools: doctor.SystemTools{Timeout: 5 * time.Second}}
	// A check reports a config that cannot be read.
	if settings, err := config.For(w.Machine, "", w.cmd.Flags()); err == nil {
		d.Reduced = settings.Reduced
	}
	report := d.Examine()
	var bugReport string
	if o.report && interrupted.Err() == nil {
		d.Tools = doctor.SystemTools{Timeout: time.Minute} // A search of the system log is slow.
		bugReport = d.BugReport(buildVersion(), report)
	}
	if interrupted.Err() != nil {
		return exitError{128 + int(syscall.SIGINT), errors.New("interrupted")}
	}
	var err error
	if o.asJSON {
		err = printJSON(w.Out, report)
	} else {
		printReport(w.Out, report)
	}
	if o.report {
		err = errors.Join(err, saveBugReport(w, bugReport))
	}
	if report.Failed() {
		return exitError{codeFailed, err}
	}
	return err
}

// saveBugReport writes a file of a new name, so it replaces none.
func saveBugReport(w world, text string) error {
	f, err := os.CreateTemp(w.Dir, "nd7-report-*.txt")
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("cannot write the report: %w", errors.Join(err, os.Remove(f.Name())))
	}
	w.say().Printf("wrote %s; read it before you share it", f.Name())
	return nil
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

func newTrial(s Streams) *cobra.Command {
	var reduced bool
	cmd := &cobra.Command{
		Use: "trial PROGRAM", Short: "Run a session on this terminal for nd7 doctor", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: s.outside(codeFailed, func(w world, args []string) error {
			code, err := selftest.RunOnTerminal(w.Installation, args[0], reduced)
			return exitError{code, err}
		}),
	}
	cmd.Flags().BoolVar(&reduced, "reduced", false, "use no namespaces")
	return cmd
}
