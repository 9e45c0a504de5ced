package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

var reportPath = regexp.MustCompile(`wrote (.*\.txt);`)

// readReport prints the file that a run of doctor says that it wrote.
func readReport(w *harness.Workspace, r harness.Result) harness.Result {
	w.T.Helper()
	path := reportPath.FindStringSubmatch(r.Err)
	if path == nil {
		w.T.Fatalf("doctor does not say where it wrote: %q", r.Err)
	}
	return w.Do(w.Cmd("/bin/cat", path[1])).OK()
}

// Each odd name holds the letters zq, which no message of nd7's has.
func TestTheBugReportNamesNothingPersonal(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	home := w.Mkdir(`~/zq O'zq "é"`)
	w.Dir = w.Mkdir(home + `/zq-clients/zq $(zq) \zq`)
	w.OwnBinaries("~/zq-disk/bin")
	w.Must(os.Symlink(home, w.Path("~/zq-link")))
	w.Must(os.Chmod(w.Write(home+"/zq-tools/claude", "#!/bin/sh\necho 2.1.300 for $USER on $(uname -n)"), 0o700))
	w.Setenv("HOME="+w.Path("~/zq-link"), "ND7_TEST_HOME="+home, "USER=zqlogin", "PATH="+w.Path("~/zq-link/zq-tools")+":/usr/bin:/bin")
	w.Write(home+"/.nd7/config.yaml", "hide: zq-elsewhere\n")
	w.Write(w.Dir+"/.claude/settings.json", `{"disableAllHooks": true}`)
	w.Must(os.Chmod(home+"/.nd7", 0o755))
	w.Must(os.Chmod(w.Path("~/zq-disk"), 0o777))

	first := w.ND7("doctor", "--report").Exits(1).Says("zq-elsewhere", "zq-clients", "zq-tools", "zq-disk", "zqlogin", `O'\''zq`)
	report := readReport(w, first).Lacks("zq", filepath.Base(w.Home)).
		Says("nd7 ", "kernel ", "guarantees hold", "fail  config", "fail  folders above", "2.1.300 for … on …", "fix: chmod 700 '~/.nd7'")

	second := w.ND7("doctor", "--report", "--json").Exits(1)
	w.Must(json.Unmarshal([]byte(second.Out), new(doctor.Report)))
	readReport(w, second).Lacks("zq")
	if first.Err == second.Err {
		t.Errorf("the second report replaced the first: %s", second.Err)
	}
	readReport(w, first).Prints(report.Out)
}

func TestTheBugReportNeedsAWritableDirectory(t *testing.T) {
	harness.NeedUser(t)
	w := newWorkspace(t)
	w.Must(os.Chmod(w.Project, 0o500))
	w.ND7("doctor", "--report").Fails(1, "cannot write a report in "+w.Project)
}
