// Package profile finds out whether macOS accepts a policy's profile, and if not, which rules are at fault.
package profile

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
	"github.com/nd7-dev/nd7/pkg/session"
)

// CompileName is the name under which nd7 starts itself to try a profile.
const CompileName = "nd7-compile"

// codeRejected is the exit status of CompileName for a profile that macOS rejects.
const codeRejected = 125

// Tag marks a session's lines in the system log.
func Tag(r *session.Record) string { return "nd7-" + r.ID() }

// Render returns a session's per-command profile.
func Render(r *session.Record) (string, error) {
	return seatbelt.Render(&r.Policy, policy.Command, Tag(r))
}

// ErrCannotTry means that it is not known whether macOS accepts a profile.
var ErrCannotTry = errors.New("cannot try the sandbox profile")

// Compiler returns macOS's reason for rejecting a profile, ErrCannotTry, or nil.
type Compiler func(profile string) error

// SystemCompiler tries each profile in a child process, because the only
// public way to compile a profile also applies it.
func SystemCompiler(self string) Compiler {
	return func(profile string) error {
		child := &exec.Cmd{Path: self, Args: []string{CompileName}, Env: []string{}, Dir: "/", Stdin: strings.NewReader(profile)}
		reason, err := child.Output()
		switch {
		case err == nil:
			return nil
		case child.ProcessState.ExitCode() == codeRejected && len(reason) > 0:
			return errors.New(strings.TrimSpace(string(reason)))
		default:
			return fmt.Errorf("%w: %w", ErrCannotTry, err)
		}
	}
}

// CompileMain is the main function of CompileName. The reason goes to standard
// output, because libSystem writes its own messages to standard error.
func CompileMain(kernel libsandbox.Kernel, profile io.Reader, reason io.Writer) int {
	text, err := io.ReadAll(profile)
	if err == nil {
		err = kernel.Init(string(text))
	}
	if err != nil {
		fmt.Fprintln(reason, err)
		return codeRejected
	}
	return 0
}

// Try renders one of a policy's profiles, and compiles it.
func (c Compiler) Try(p policy.Policy, profile policy.Profile, tag string) error {
	text, err := seatbelt.Render(&p, profile, tag)
	if err != nil {
		return err
	}
	return c(text)
}

// refinement is a part of a profile that has no effect on what is allowed.
type refinement struct {
	// loss is what the user is told when it is dropped.
	loss string
	// drop returns the policy without it, and whether the policy had it.
	drop func(policy.Policy) (policy.Policy, bool)
}

var refinements = []refinement{{
	loss: `hidden paths give "Operation not permitted" and do not look absent, which stops some tools, such as Yarn 1, and Bun needs --backend=copyfile`,
	drop: func(p policy.Policy) (policy.Policy, bool) {
		without := filterRules(p, func(r policy.Rule) bool { return r.Feature != policy.HiddenENOENT && r.Feature != policy.CloneEXDEV })
		return without, len(without.Rules) < len(p.Rules)
	},
}, {
	loss: "--record lists no programs",
	drop: func(p policy.Policy) (policy.Policy, bool) {
		had := p.Record
		p.Record = false
		return p, had
	},
}}

func filterRules(p policy.Policy, keep func(policy.Rule) bool) policy.Policy {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool { return !keep(r) })
	return p
}

// Fit returns a policy whose floor macOS accepts. It drops only refinements,
// with a warning for each. If that is not enough, the error is a [RejectedError].
func (c Compiler) Fit(p policy.Policy, tag string) (policy.Policy, []ui.Note, error) {
	var failure error
	watched := Compiler(func(profile string) error {
		err := c(profile)
		if errors.Is(err, ErrCannotTry) {
			failure = err
		}
		return err
	})
	fitted, warnings, err := watched.fit(p, tag)
	if failure != nil {
		return p, nil, failure
	}
	return fitted, warnings, err
}

func (c Compiler) fit(p policy.Policy, tag string) (policy.Policy, []ui.Note, error) {
	rejection := c.Try(p, policy.Floor, tag)
	if rejection == nil {
		return p, nil, nil
	}
	plain := p
	var warnings []ui.Note
	for _, r := range refinements {
		without, had := r.drop(p)
		if !had {
			continue
		}
		warning := ui.Notef("macOS rejects an optional rule (%v), so %s; the boundary is the same", rejection, r.loss)
		if c.Try(without, policy.Floor, tag) == nil {
			return without, []ui.Note{warning}, nil
		}
		plain, _ = r.drop(plain)
		warnings = append(warnings, warning)
	}
	if len(warnings) > 1 && c.Try(plain, policy.Floor, tag) == nil {
		return plain, warnings, nil
	}
	return p, nil, c.blame(plain, tag, rejection)
}

// RejectedError says which rules of a policy macOS rejects.
type RejectedError struct {
	// Presets are those that must be left out. There is none if other rules are at fault.
	Presets []string
	// Core is true if even the core rules are rejected.
	Core   bool
	Reason error
}

func (e RejectedError) Error() string {
	switch {
	case e.Core:
		return fmt.Sprintf("macOS rejects even the core rules: %v", e.Reason)
	case len(e.Presets) == 0:
		return fmt.Sprintf("macOS rejects the rules from your flags and config: %v; if they are many, name a common parent directory instead", e.Reason)
	}
	return fmt.Sprintf("macOS rejects a rule of the preset %s: %v; you can leave it out, and lose all that `nd7 presets %s` shows",
		strings.Join(e.Presets, " and of the preset "), e.Reason, e.Presets[0])
}

// Command returns nd7 run with some flags and a program, less the presets at fault.
func (e RejectedError) Command(flags, program []string) string {
	words := []string{"nd7", "run"}
	for i := 0; i < len(flags); i++ {
		if flags[i] == "--preset" && i+1 < len(flags) && slices.Contains(e.Presets, flags[i+1]) {
			i++
			continue
		}
		words = append(words, flags[i])
	}
	for _, name := range e.Presets {
		words = append(words, "--without", name)
	}
	return shellword.Join(append(words, program...)...)
}

// blame adds the presets one at a time and skips each that fails, so the policy
// less the presets that it names is known to compile.
func (c Compiler) blame(p policy.Policy, tag string, rejection error) RejectedError {
	if err := c.Try(filterRules(p, func(r policy.Rule) bool { return r.Source == policy.FromCore }), policy.Floor, tag); err != nil {
		return RejectedError{Core: true, Reason: err}
	}
	tryWith := func(presets []string) error {
		return c.Try(filterRules(p, func(r policy.Rule) bool {
			name, fromPreset := r.Source.Preset()
			return !fromPreset || slices.Contains(presets, name)
		}), policy.Floor, tag)
	}
	if err := tryWith(nil); err != nil {
		return RejectedError{Reason: err}
	}
	rejected := RejectedError{Reason: rejection}
	var accepted []string
	for _, name := range p.Presets {
		if err := tryWith(append(accepted, name)); err != nil {
			rejected.Presets = append(rejected.Presets, name)
			rejected.Reason = err
			continue
		}
		accepted = append(accepted, name)
	}
	return rejected
}
