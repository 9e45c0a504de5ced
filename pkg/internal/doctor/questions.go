package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/profile"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/unifiedlog"
	"github.com/nd7-dev/nd7/pkg/internal/doctor/selftest"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

// askMacOS returns this Mac's answers to what public sources leave open, and what the system log has on doctor's own sessions.
func (d Doctor) askMacOS() (answers, refusals []string) {
	defer d.noteMissingState()()
	fixture, err := selftest.NewFixture(d.Installation)
	if err != nil {
		return []string{unknown(err)}, nil
	}
	defer func() { _ = fixture.Close() }() // The trial of the guarantees has reported scratch files that cannot be removed.
	add := func(question, answer string) { answers = append(answers, question+" "+answer) }
	for _, q := range selftest.Questions() {
		add(q.Name, yesOrNo(fixture.Answer(q, "/usr/bin/sandbox-exec")))
	}
	if built, err := compile.Build(fixture.Machine, compile.Options{}); err == nil {
		add("How long does a command's profile take to compile?", compileTime(&built.Policy, d.Compile))
		add("Can nd7 look at the containers of apps that it hides?", lookAtContainers(&built.Policy))
	}
	log, err := d.systemLog()
	if err != nil {
		add("What does the system log have?", unknown(err))
		return answers, nil
	}
	add("Has macOS lately asked for leave to access other apps' data?", mentions(log.prompts, "kTCCServiceSystemPolicyAppData"))
	add("Does a deny with an errno still log its message?", mentions(log.refusals, fixture.Abs(selftest.Logged)))
	return answers, log.refusals
}

func unknown(err error) string { return "Not known: " + err.Error() }

func yesOrNo(r selftest.Result) string {
	switch {
	case r.Err != nil:
		return unknown(r.Err)
	case len(r.Broken) > 0:
		return "No: it is not true that " + strings.Join(r.Broken, ", or that ")
	}
	return "Yes."
}

func mentions(lines []string, text string) string {
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) }) {
		return "Yes."
	}
	return "No."
}

// compileTime compares a command's profile with an empty one, since each try also starts a process.
func compileTime(p *policy.Policy, compiler profile.Compiler) string {
	text, err := seatbelt.Render(p, policy.Command, "nd7-doctor")
	median := func(profile string) time.Duration {
		times := make([]time.Duration, 5)
		for i := 0; i < len(times) && err == nil; i++ {
			began := time.Now()
			err = compiler(profile)
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		return times[len(times)/2].Round(100 * time.Microsecond)
	}
	full, empty := median(text), median("(version 1) (allow default)")
	if err != nil {
		return unknown(err)
	}
	return fmt.Sprintf("%v for %d lines, and %v for an empty profile.", full, strings.Count(text, "\n"), empty)
}

// lookAtContainers does not say which containers exist, since that would tell which apps the user has.
func lookAtContainers(p *policy.Policy) string {
	var tried, refused int
	began := time.Now()
	for _, r := range p.Rules {
		if r.Kind != policy.Hide || !strings.Contains(r.Path, "Containers/") {
			continue
		}
		tried++
		if _, err := os.Lstat(r.Path); errors.Is(err, fs.ErrPermission) {
			refused++
		}
	}
	return fmt.Sprintf("%d of %d calls of lstat were refused, in %v.", refused, tried, time.Since(began).Round(time.Millisecond))
}

// recentLog is what the system log has on this process's sessions, and on privacy prompts.
type recentLog struct{ refusals, prompts []string }

// incidental matches the parts of a refusal in which its repeats differ.
var incidental = lazy.Regexp(`^\d+ duplicate reports? for |\(\d+\)|\s*nd7-\w+-\d+$`)

func (d Doctor) systemLog() (log recentLog, err error) {
	// A session's tag ends in the pid of its owner. Other sessions' lines would name the user's files.
	ownTag := fmt.Sprint("Z-", os.Getpid())
	const prompt = "AUTHREQ_PROMPTING"
	predicate := fmt.Sprintf(`(processID == 0 AND eventMessage ENDSWITH %q) OR (subsystem == "com.apple.TCC" AND eventMessage BEGINSWITH %q)`, ownTag, prompt)
	out, err := d.Tools.Output(unifiedlog.Program, "show", "--last", "5m", "--style", "ndjson", "--predicate", predicate)
	for message := range unifiedlog.Messages(strings.NewReader(out)) {
		switch {
		case strings.HasPrefix(message, prompt):
			log.prompts = append(log.prompts, message)
		case strings.HasSuffix(message, ownTag):
			log.refusals = append(log.refusals, incidental().ReplaceAllString(message, ""))
		}
	}
	slices.Sort(log.refusals)
	log.refusals = slices.Compact(log.refusals)
	return log, err
}
