// Package workflow tests .github/workflows/macos.yml and its script, with fakes for the programs of a Mac.
package workflow

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return string(text)
}

type step struct {
	Run, If, Uses string
	Minutes       int  `yaml:"timeout-minutes"`
	Forgiven      bool `yaml:"continue-on-error"`
}

type job struct {
	Strategy struct {
		FailFast *bool `yaml:"fail-fast"`
		Matrix   struct{ OS []string }
	}
	Minutes  int  `yaml:"timeout-minutes"`
	Forgiven bool `yaml:"continue-on-error"`
	Steps    []step
}

func TestTheWorkflowNeedsNoSecretAndStopsAtNoFailure(t *testing.T) {
	text, script := read(t, "../../.github/workflows/macos.yml"), read(t, "../../.ci/macos")
	if found := regexp.MustCompile(`(?i)\bsecrets\b|token`).FindString(text + script); found != "" {
		t.Errorf("it has the word %s", found)
	}
	var workflow struct{ Jobs map[string]job }
	must(t, yaml.Unmarshal([]byte(text), &workflow))
	j := workflow.Jobs["evidence"]
	if len(workflow.Jobs) != 1 || j.Forgiven || j.Strategy.FailFast == nil || *j.Strategy.FailFast || !slices.Equal(j.Strategy.Matrix.OS, []string{"macos-15", "macos-26"}) {
		t.Fatalf("it must have one job, which runs to its end on each release and can fail: %+v", workflow)
	}
	var run, defined []string
	for i, s := range j.Steps {
		// A step that hangs must not use up the time of those after it.
		j.Minutes -= s.Minutes
		goesOn := i == 0 || s.If == "${{ !cancelled() }}" || s.If == "${{ always() }}"
		if !goesOn || s.Forgiven || s.Minutes == 0 || j.Minutes < 0 {
			t.Errorf("this step can be skipped, fail unnoticed, or outlast the job: %+v", s)
		}
		if s.Run != "" && !strings.Contains(s.Run, " summary ") {
			run = append(run, s.Run)
		}
	}
	for _, m := range regexp.MustCompile(`(?m)^step_(\w+)\(`).FindAllStringSubmatch(script, -1) {
		defined = append(defined, ".ci/macos "+m[1])
	}
	if last := j.Steps[len(j.Steps)-1]; !slices.Equal(run, defined) || !strings.HasPrefix(last.Uses, "actions/upload-artifact@") {
		t.Errorf("it runs %q and ends with %+v; it must run %q and end with the upload", run, last, defined)
	}
}

// runner is a checkout with the script and the README, on a machine whose other programs are fakes.
type runner struct {
	*testing.T
	home string
}

func newRunner(t *testing.T) runner {
	r := runner{t, t.TempDir()}
	r.write("checkout/.ci/macos", read(t, "../../.ci/macos"))
	r.write("checkout/README.md", read(t, "../../README.md"))
	for _, program := range strings.Fields("brew codesign go log make nd7 npm sudo sw_vers") {
		r.fake(program, `echo "`+program+` $*"`)
	}
	return r
}

func (r runner) write(name, text string) {
	path := filepath.Join(r.home, name)
	must(r.T, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.T, os.WriteFile(path, []byte(text), 0o700))
}

func (r runner) fake(program, script string) { r.write("bin/"+program, "#!/bin/sh -e\n"+script) }

// expect runs a script in the checkout, where git can reach no other machine. It requires a status and some texts.
func (r runner) expect(script string, status int, texts ...string) string {
	r.Helper()
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir = r.home + "/checkout"
	cmd.Env = []string{"HOME=" + r.home, "PATH=" + r.home + "/bin:/usr/bin:/bin", "RESULTS=" + r.home + "/results", "RUNNER_TEMP=" + r.home, "GIT_ALLOW_PROTOCOL=file"}
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(out), text) }) {
		r.Errorf("%s must exit %d and print %q; it ended with %v:\n%s", script, status, texts, cmd.ProcessState, out)
	}
	return string(out)
}

func TestAStepEndsAtItsFirstFailureAndLeavesItsResults(t *testing.T) {
	r := newRunner(t)
	r.fake("log", `echo "a refusal"; echo >"$HOME/reading"; exec sleep 600`)
	r.fake("make", `read -r line <"$HOME/reading"; echo "make $*"; [ "$1" = demo ] || exit 7`)
	r.expect(`mkfifo "$HOME/reading"; .ci/macos demo`, 0, "make demo")
	if out := r.expect(".ci/macos build", 7); strings.Contains(out, "codesign") {
		t.Errorf("the step went on:\n%s", out)
	}
	r.expect(".ci/macos summary", 0, "- build: exit status 7\n- demo: exit status 0\n")
	r.expect(`cat "$RESULTS/build.log" "$RESULTS/build.sandbox.log"`, 0, "make install", "a refusal")
	r.expect(".ci/macos biuld", 2, "|build|")
}

func TestTheREADMEsHomebrewLinesInstallThisCheckout(t *testing.T) {
	r := newRunner(t)
	url := regexp.MustCompile(`url "(\S+\.git)"`).FindStringSubmatch(read(t, "../../packaging/nd7.rb.tmpl"))[1]
	r.fake("brew", `case "$1 $2" in
		"tap "*) git clone -q "$3" "$HOME/tap" ;;
		"install --HEAD") git clone -q --branch main `+url+` "$HOME/source" ;;
		"--cache --HEAD") echo "$HOME/source" ;;
		esac`)
	const commit = "git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m"
	r.expect("git init -q -b main && "+commit+" main && git checkout -q --detach && "+commit+" change", 0)
	r.expect(".ci/macos homebrew", 0, "+ brew install --HEAD")
	r.expect("git -C ~/tap log -1 --format=tap:%s && git -C ~/source log -1 --format=source:%s", 0, "tap:change", "source:change")

	r.fake("brew", `echo "$HOME/source"`)
	r.expect(commit+" later && .ci/macos homebrew", 1, "another commit")
}

func TestOnlyDyldWithoutSIPMayFailDoctor(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("it needs jq")
	}
	const (
		noSIP = `{"name": "SIP", "status": "warn", "detail": "System Integrity Protection is off"}`
		dyld  = `{"name": "promises", "status": "fail", "detail": ""}, {"name": "promise", "status": "fail", "detail": "(dyld tried to load it)"}`
		other = `{"name": "trial session", "status": "fail", "detail": ""}`
	)
	r := newRunner(t)
	for checks, status := range map[string]int{noSIP: 0, noSIP + "," + dyld: 0, dyld: 1, noSIP + "," + dyld + "," + other: 1} {
		r.fake("nd7", `echo findings >nd7-report-1.txt; echo '{"checks": [`+checks+`]}'`)
		r.expect(".ci/macos doctor", status, "findings")
	}
	r.fake("nd7", "exit 2")
	r.expect(`rm -r "$RESULTS"; .ci/macos doctor`, 1)
}
