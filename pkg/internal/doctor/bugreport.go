package doctor

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// BugReport returns a report as text that names nothing personal. On a Mac it first asks the questions that only a Mac can answer.
func (d Doctor) BugReport(version string, r Report) string {
	var answers, refusals []string
	if d.System == policy.Darwin {
		answers, refusals = d.askMacOS()
	}
	hide := d.personal().hider()
	var text strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "\n## %s\n\n", title)
		}
		for _, line := range lines {
			fmt.Fprintln(&text, hide(ui.Escape(line)))
		}
	}
	fmt.Fprintf(&text, "# nd7 doctor\n\nIn this report ~ stands for the home directory, and %s for a personal name.\n", placeholder)
	section("Versions", d.versions(version))
	section("Checks", checkLines(r.Checks))
	section("Questions about macOS", answers)
	section("What macOS refused in the trial sessions", refusals)
	return text.String()
}

// versions leaves the agents' versions to the checks.
func (d Doctor) versions(version string) []string {
	var system unix.Utsname
	_ = unix.Uname(&system) // The fields stay empty if it fails.
	lines := []string{
		fmt.Sprintf("nd7 %s, built with %s for %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH),
		fmt.Sprintf("kernel %s on %s", unix.ByteSliceToString(system.Release[:]), unix.ByteSliceToString(system.Machine[:])),
		fmt.Sprintf("shell %s, terminal %s %s", filepath.Base(d.Shell()), d.Env.Get("TERM"), d.Env.Get("TERM_PROGRAM")),
	}
	ask := func(label, program string, args ...string) {
		out, err := d.Tools.Output(program, args...)
		if err != nil {
			out = err.Error()
		}
		lines = append(lines, label+" "+out)
	}
	if d.System == policy.Darwin {
		ask("macOS build", "/usr/bin/sw_vers", "-buildVersion")
		ask("developer tools", "/usr/bin/xcode-select", "--print-path")
	} else {
		ask("distribution", "/bin/sh", "-c", `. /etc/os-release && echo "$PRETTY_NAME"`)
	}
	return lines
}

func checkLines(checks []Check) (lines []string) {
	for _, c := range checks {
		// Its error can quote any path, host or command of the user's.
		if c.Name == configCheck && c.Status != OK {
			c.Detail = "the details are left out, because they quote the config"
			c.Fix = ""
		}
		lines = append(lines, fmt.Sprintf("%-4s  %s: %s", c.Status, c.Name, c.Detail))
		if c.Fix != "" {
			lines = append(lines, "      fix: "+c.Fix)
		}
	}
	return lines
}
