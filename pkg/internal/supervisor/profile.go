package supervisor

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

// compileName is the name under which nd7 starts itself to try a profile.
const compileName = "nd7-compile"

// errCannotTry means that it is not known whether macOS accepts a profile.
var errCannotTry = errors.New("cannot try the sandbox profile")

// Compiler returns macOS's reason for rejecting a profile, errCannotTry, or nil.
type Compiler func(profile string) error

// SystemCompiler tries each profile in a child process, because the only
// public way to compile a profile also applies it.
func SystemCompiler(self string) Compiler {
	return func(profile string) error {
		child := &exec.Cmd{Path: self, Args: []string{compileName}, Env: []string{}, Dir: "/", Stdin: strings.NewReader(profile)}
		reason, err := child.Output()
		switch {
		case err == nil:
			return nil
		case child.ProcessState.ExitCode() == CodeFailed && len(reason) > 0:
			return errors.New(strings.TrimSpace(string(reason)))
		default:
			return fmt.Errorf("%w: %w", errCannotTry, err)
		}
	}
}

// compileMain is the main function of compileName. The reason goes to standard
// output, because libSystem writes its own messages to standard error.
func compileMain(kernel libsandbox.Kernel, profile io.Reader, reason io.Writer) int {
	text, err := io.ReadAll(profile)
	if err == nil {
		err = kernel.Init(string(text))
	}
	if err != nil {
		fmt.Fprintln(reason, err)
		return CodeFailed
	}
	return 0
}

func (c Compiler) try(p policy.Policy, profile policy.Profile, tag string) error {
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
	loss: `hidden paths give "Operation not permitted" and do not look absent, which stops some tools, such as Yarn 1`,
	drop: func(p policy.Policy) (policy.Policy, bool) {
		had := p.Has(policy.Floor, policy.HiddenENOENT)
		return filterRules(p, func(r policy.Rule) bool { return r.Feature != policy.HiddenENOENT }), had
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
		if errors.Is(err, errCannotTry) {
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
	rejection := c.try(p, policy.Floor, tag)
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
		if c.try(without, policy.Floor, tag) == nil {
			return without, []ui.Note{warning}, nil
		}
		plain, _ = r.drop(plain)
		warnings = append(warnings, warning)
	}
	if len(warnings) > 1 && c.try(plain, policy.Floor, tag) == nil {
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
	if err := c.try(filterRules(p, func(r policy.Rule) bool { return r.Source == policy.FromCore }), policy.Floor, tag); err != nil {
		return RejectedError{Core: true, Reason: err}
	}
	tryWith := func(presets []string) error {
		return c.try(filterRules(p, func(r policy.Rule) bool {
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

// fitProfile makes sure, before the program starts, that macOS accepts the session's profile.
func (r *run) fitProfile(compile Compiler) error {
	fitted, warnings, err := compile.Fit(r.record.Policy, tag(r.record))
	if rejected, ok := errors.AsType[RejectedError](err); ok && len(rejected.Presets) > 0 {
		return ui.AsNote(rejected).Hint(rejected.Command(r.Flags, r.Args))
	}
	if err != nil || len(warnings) == 0 {
		return err
	}
	r.Warnings = append(r.Warnings, warnings...)
	return r.update(func(record *session.Record) { record.Policy = fitted })
}
