// Package cli is nd7's command line.
package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/run"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Streams are a command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// say returns the printer for messages.
func (s Streams) say() ui.Printer { return ui.Printer{W: s.Err} }

// These are the exit codes of every command. `nd7 run` has more.
const (
	codeFailed = 1
	codeUsage  = 2
)

// exitError ends nd7 with a code. Its err is nil if there is no message left to print.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func usagef(format string, args ...any) error {
	return exitError{codeUsage, fmt.Errorf(format, args...)}
}

// action wraps a command's function, so that its errors exit with code unless they have their own.
func action(code int, run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, coded := errors.AsType[exitError](err); err == nil || coded {
			return err
		}
		return exitError{code, err}
	}
}

// Main runs nd7 and returns its exit code. It must be the first call in main,
// because nd7 starts itself again for the processes of a session.
func Main(args []string, s Streams) int {
	run.Init()
	if len(os.Args) > 0 && filepath.Base(os.Args[0]) == install.WrapName {
		var cleanUp func()
		args, cleanUp = wrapArgs(args)
		defer cleanUp()
	}
	if len(args) > 0 && args[0] == "run" {
		lazy.HoldGC()
		go preset.All() // Reading them takes milliseconds, and the other processor is idle.
	}
	var root *cobra.Command
	if len(args) > 0 && args[0] == "hook" { // The hook runs twice for each tool call, so it skips building the other commands.
		root, args = newHook(s), args[1:]
		root.SilenceErrors, root.SilenceUsage = true, true
	} else {
		root = Root(s)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok { // Cobra's own errors are all about usage.
		exit = exitError{codeUsage, fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())}
	}
	if exit.err != nil {
		s.say().Print(ui.AsNote(exit.err))
	}
	return exit.code
}

// Root returns the tree of commands.
func Root(s Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "nd7",
		Short: "Run Claude Code inside a kernel sandbox that only you can widen",
		Long: `nd7 runs Claude Code, and all that it starts, inside a kernel sandbox. The agent can
change the project, cannot read ~/.ssh or the other logins that nd7 knows, and cannot
widen its own boundary. You can, while it works: with one key at nd7's prompt, or with nd7 allow.`,
		Example:       "  nd7 run claude\n  nd7 allow ~/data      # from another terminal",
		Version:       buildVersion(),
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true, DisableAutoGenTag: true,
	}
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.Err)
	root.SetVersionTemplate("nd7 {{.Version}}\n")
	root.AddCommand(newRun(s), newAllow(s), newApprove(s), newRevoke(s), newStatus(s), newStop(s), newPolicy(s), newWhy(s), newLog(s), newReport(s), newDiff(s), newUndo(s), newCheckpoints(s), newWorkspace(s), newLearn(s),
		newPresets(s), newConfig(s), newTrust(s), newDoctor(s), newSetup(s), newProbe(s), newTrial(s), newPS(s), newSecurity(s), &cobra.Command{
			Use: "version", Short: "Print nd7's version", Args: cobra.NoArgs,
			Run: func(*cobra.Command, []string) { fmt.Fprintln(s.Out, "nd7", buildVersion()) },
		})
	for _, cmd := range root.Commands() {
		for _, flag := range []string{"preset", "without"} {
			_ = cmd.RegisterFlagCompletionFunc(flag, completePresets) // It fails where there is no such flag.
		}
		_ = cmd.RegisterFlagCompletionFunc("session", completeSessions)
	}
	// Cobra's completion command would answer an unknown shell with its help, and exit 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error {
			return usagef("name a shell: bash, zsh, fish or powershell")
		}
	}
	return root
}

func printJSON[T any](w io.Writer, v T) error {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(ui.EscapeJSON(text.Bytes()))
	return err
}
